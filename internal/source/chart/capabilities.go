package chart

import (
	"cmp"
	"fmt"
	"slices"

	"helm.sh/helm/v4/pkg/chart/common"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"

	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/kubeapi"
	"github.com/vestige-k8s/vestige/internal/core/manifest"
	"github.com/vestige-k8s/vestige/internal/core/object"
)

// capabilities returns what the chart sees of a cluster whose CRDs serve these versions.
func (c *Chart) capabilities(env history.Env, served []string) (*common.Capabilities, []manifest.Error, error) {
	name := cmp.Or(env.KubeVersion, c.kubeVersion())
	minor, err := kubeapi.Minor(name)
	if err != nil {
		return nil, nil, fmt.Errorf("--kube-version: %w", err)
	}
	version, err := common.ParseKubeVersion(name)
	if err != nil {
		return nil, nil, fmt.Errorf("--kube-version: %w", err)
	}
	// A real cluster always reports three numbers.
	if short := fmt.Sprintf("v1.%d", minor); version.Version == short {
		version, _ = common.ParseKubeVersion(short + ".0")
	}
	capabilities := common.DefaultCapabilities.Copy()
	capabilities.KubeVersion = *version
	capabilities.APIVersions = slices.Concat(kubeapi.Served(minor), env.APIVersions, served)

	var warnings []manifest.Error
	if needs := c.root.Metadata.KubeVersion; needs != "" && !chartutil.IsCompatibleRange(needs, version.String()) {
		warnings = append(warnings, *faultAt(metadataFile, 0,
			fmt.Sprintf("Helm would refuse this release on Kubernetes %s, as the chart needs %s", version.Version, needs)))
	}
	return capabilities, warnings, nil
}

// kubeVersion is the default, else the nearest that the chart accepts.
func (c *Chart) kubeVersion() string {
	needs := c.root.Metadata.KubeVersion
	if needs == "" {
		return kubeapi.Default
	}
	minor, _ := kubeapi.Minor(kubeapi.Default)
	for distance := range minor {
		for _, candidate := range [...]int{minor - distance, minor + distance} {
			if version := fmt.Sprintf("1.%d.0", candidate); chartutil.IsCompatibleRange(needs, version) {
				return version
			}
		}
	}
	return kubeapi.Default
}

func servedBy(crds []object.Object) []string {
	var served []string
	for _, crd := range crds {
		versions := []string{crd.Text("spec", "version")}
		for _, version := range crd.Items("spec", "versions") {
			if version["served"] != false {
				versions = append(versions, version.Text("name"))
			}
		}
		for _, version := range versions {
			if version != "" {
				apiVersion := crd.Text("spec", "group") + "/" + version
				served = append(served, apiVersion, apiVersion+"/"+crd.Text("spec", "names", "kind"))
			}
		}
	}
	return served
}
