package chart

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"

	"helm.sh/helm/v4/pkg/chart/common"
	commonutil "helm.sh/helm/v4/pkg/chart/common/util"
	helmchart "helm.sh/helm/v4/pkg/chart/v2"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"

	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/manifest"
	"github.com/vestige-k8s/vestige/internal/core/object"
)

// job is a chart made ready for the engine, which may run it several times.
type job struct {
	chart  *Chart
	env    history.Env
	traits traits
	// enabled is the chart without its disabled dependencies.
	enabled   *helmchart.Chart
	coalesced map[string]any
	// served are the API versions that CRDs add to the capabilities.
	served       []string
	capabilities *common.Capabilities
	files        []templateFile
	// templates gives the path of each template that the engine names.
	templates        map[string]string
	crds             []history.Manifest
	warnings, unread []manifest.Error
}

// prepare does what is the same on every cluster.
func (c *Chart) prepare(env history.Env) (*job, error) {
	env.Name, env.Namespace = cmp.Or(env.Name, c.root.Name()), cmp.Or(env.Namespace, history.DefaultNamespace)
	j := &job{chart: c, env: env, traits: c.traits.with(env.Values), templates: map[string]string{}}
	var err error
	merged, untouched := c.splitDefaults(env)
	j.enabled, err = c.enable(merged, env.Values, env.DefaultsFrom)
	if err != nil {
		return nil, err
	}
	j.coalesced, err = commonutil.CoalesceValues(j.enabled, env.Values)
	if err != nil {
		return nil, fmt.Errorf("the values do not fit the chart: %w", err)
	}
	// The job is kept, and Helm's copies need not be.
	c.cache.Pool().Share(j.coalesced)
	maps.Copy(j.coalesced, untouched)
	j.enabled.Values, j.files = c.root.Values, templateFiles(j.enabled)
	if !env.SkipSchema {
		j.warnings, err = checkValues(j.enabled, j.coalesced, nil)
	}
	if err != nil {
		return nil, err
	}
	walk(j.enabled, func(sub *helmchart.Chart) {
		for _, f := range sub.Templates {
			j.templates[path.Join(sub.ChartFullPath(), f.Name)] = c.paths[f]
		}
	})
	return j, j.readCRDs()
}

// on returns the job for an install or upgrade of a cluster whose CRDs serve these versions.
func (j *job) on(upgrade bool, served []string) (*job, error) {
	capabilities, warnings, err := j.chart.capabilities(j.env, served)
	placed := *j
	placed.env.Upgrade, placed.served, placed.capabilities, placed.warnings = upgrade, served, capabilities, slices.Concat(j.warnings, warnings)
	return &placed, err
}

// enable applies conditions, tags, aliases and imported values to a copy of the chart.
func (c *Chart) enable(defaults map[string]any, values history.Values, defaultsFrom *history.Release) (*helmchart.Chart, error) {
	enabled := clone(c.root)
	enabled.Values = defaults
	if defaultsFrom != nil {
		old, err := Of(defaultsFrom).enable(Of(defaultsFrom).root.Values, values, nil)
		if err != nil {
			return nil, err
		}
		// Helm's record of a release keeps no subcharts.
		old.SetDependencies()
		if enabled.Values, err = commonutil.CoalesceValues(old, values); err != nil {
			return nil, fmt.Errorf("reusing the values of %s: %w", defaultsFrom.Name, err)
		}
	}
	if err := chartutil.ProcessDependencies(enabled, copyValues(values)); err != nil {
		return nil, fmt.Errorf("the values do not fit the chart's dependencies: %w", err)
	}
	return enabled, c.checkDependencies(enabled)
}

func (j *job) readCRDs() error {
	for _, crd := range j.enabled.CRDObjects() {
		file, err := j.chart.cache.Parse(j.chart.paths[crd.File], crd.File.Data)
		if fault, ok := errors.AsType[*manifest.Error](err); ok && fault.Cause == manifest.Unrendered {
			// Helm sends these files as they are.
			return history.Broken(faultAt(fault.File, fault.Line, "it holds a template, and Helm renders none in crds/"))
		} else if err != nil {
			return err
		}
		j.warnings = append(j.warnings, file.Warnings...)
		j.unread = append(j.unread, file.Unread...)
		if file.Skipped && len(file.Unread) == 0 {
			j.warnings = append(j.warnings, *faultAt(j.chart.paths[crd.File], 0, "skipped, as it holds no Kubernetes object; files in crds/ are not templates"))
		}
		for _, doc := range file.Docs {
			j.crds = append(j.crds, history.Manifest{Doc: doc, Role: history.ChartCRD})
		}
	}
	return nil
}

// visibleCRDs are those behind .Capabilities: Helm creates crds/ before it
// renders an install, and an upgrade sees only what the cluster has.
func (j *job) visibleCRDs(upgrade bool, cluster *recorder) []object.Object {
	var crds []object.Object
	if len(j.traits.probedGroups) > 0 {
		crds = slices.Clone(cluster.find(object.ID{Group: object.CRDGroup, Kind: object.CRDKind}))
		if upgrade {
			return crds
		}
	}
	for _, m := range j.crds {
		crds = append(crds, m.Object)
	}
	return crds
}

// revision is 2 for every upgrade, so that routes of different lengths can meet.
func (j *job) revision() int {
	if j.env.Upgrade {
		return 2
	}
	return 1
}
