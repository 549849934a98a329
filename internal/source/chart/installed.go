package chart

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"helm.sh/helm/v4/pkg/chart/common"
	commonutil "helm.sh/helm/v4/pkg/chart/common/util"
	helmchart "helm.sh/helm/v4/pkg/chart/v2"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"

	"github.com/vestige-k8s/vestige/internal/core/history"
)

// UpgradeFlags are those of helm upgrade that decide what a chart is rendered with.
type UpgradeFlags struct {
	ResetValues, ReuseValues, ResetThenReuseValues bool
	SkipSchemaValidation                           bool
}

// Installed is what Helm recorded of the revision that it upgrades from: the user's values, and the chart's.
type Installed struct{ Values, Defaults map[string]any }

// ForUpgrade returns the chart and the values that helm upgrade renders, as reuseValues in Helm's action/upgrade.go does.
// It may change installed.
func ForUpgrade(target *history.Release, given history.Values, installed Installed, flags UpgradeFlags) (*history.Release, history.Values, error) {
	root, values := clone(Of(target).root), given
	switch {
	case flags.ResetValues:
	case flags.ReuseValues && installed.Defaults != nil:
		// Helm's record keeps no subcharts.
		old, err := commonutil.CoalesceValues(&helmchart.Chart{Metadata: root.Metadata, Values: installed.Defaults}, installed.Values)
		if err != nil {
			return nil, nil, fmt.Errorf("reusing the installed values: %w", err)
		}
		root.Values = old
		fallthrough
	case flags.ReuseValues, flags.ResetThenReuseValues:
		values = commonutil.CoalesceTables(copyValues(given), installed.Values)
	case len(given) == 0:
		values = installed.Values
	}
	if flags.SkipSchemaValidation {
		walk(root, func(c *helmchart.Chart) { c.Schema = nil })
	}
	return withRoot(*target, root), values, nil
}

func withRoot(release history.Release, root *helmchart.Chart) *history.Release {
	c := Of(&release)
	release.Template = &Chart{name: release.Name, root: root, paths: c.paths, missing: c.missing, cache: c.cache, traits: traitsOf(root)}
	return &release
}

// FromRecord returns the chart in a record of Helm's. That keeps no subcharts, so those of a later version stand in.
func FromRecord(recorded []byte, later *history.Release) (*history.Release, error) {
	root := &helmchart.Chart{}
	if json.Unmarshal(recorded, root) != nil || root.Metadata == nil || slices.Contains(root.Templates, nil) || slices.Contains(root.Files, nil) {
		return nil, errors.New("the record holds no chart")
	}
	c := Of(later)
	borrowed := clone(c.root)
	root.Metadata.Dependencies, root.Raw = borrowed.Metadata.Dependencies, slices.Concat(root.Templates, root.Files)
	root.SetDependencies(borrowed.Dependencies()...)
	paths := map[*common.File]string{}
	walk(root, func(sub *helmchart.Chart) {
		for _, f := range slices.Concat(sub.Templates, sub.Files) {
			if paths[f] = c.paths[f]; sub == root {
				paths[f] = f.Name
			}
		}
	})
	version := root.Metadata.Version
	return &history.Release{
		Name: version, Format: history.Chart, ChartName: root.Name(), ChartVersion: version, AppVersion: root.Metadata.AppVersion,
		Template: &Chart{name: version, root: root, paths: paths, missing: c.missing, cache: c.cache, traits: traitsOf(root)},
	}, nil
}

// CheckKubeVersion returns Helm's refusal of a cluster that the chart is not for.
func (c *Chart) CheckKubeVersion(version string) error {
	parsed, err := common.ParseKubeVersion(version)
	if needs := c.root.Metadata.KubeVersion; err == nil && needs != "" && !chartutil.IsCompatibleRange(needs, parsed.String()) {
		return faultAt(metadataFile, 0, fmt.Sprintf("chart requires kubeVersion: %s which is incompatible with Kubernetes %s", needs, version))
	}
	return nil
}
