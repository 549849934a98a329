package chart

import (
	"context"
	"fmt"
	"path"
	"slices"
	"text/template"

	"helm.sh/helm/v4/pkg/chart/common"
	commonutil "helm.sh/helm/v4/pkg/chart/common/util"
	helmchart "helm.sh/helm/v4/pkg/chart/v2"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"helm.sh/helm/v4/pkg/engine"

	"github.com/vestige-k8s/vestige/internal/history"
	"github.com/vestige-k8s/vestige/internal/manifest"
	"github.com/vestige-k8s/vestige/internal/object"
)

// rendering is the chart's output for one cluster, and all that it depended on.
type rendering struct {
	install    bool
	valuesFrom *Chart
	lookups    lookups

	manifests []history.Manifest
	warnings  []manifest.Error
}

// Render returns what Helm would apply to a cluster. The result is shared and must not be changed.
func (c *Chart) Render(env history.Env) ([]history.Manifest, error) {
	r, err := c.rendering(env)
	if err != nil {
		return nil, err
	}
	return r.manifests, nil
}

// rendering reuses an earlier result wherever the chart could not tell the two clusters apart.
func (c *Chart) rendering(env history.Env) (*rendering, error) {
	r := &rendering{install: env.Install}
	if env.ValuesFrom != nil && Of(env.ValuesFrom) != c {
		r.valuesFrom = Of(env.ValuesFrom)
	}
	c.mutex.Lock()
	known := c.renderings
	c.mutex.Unlock()
	for _, k := range known {
		if k.install == r.install && k.valuesFrom == r.valuesFrom && k.lookups.hold(env.Lookup) {
			return k, nil
		}
	}
	if err := c.render(r, &recorder{cluster: env.Lookup}); err != nil {
		return nil, err
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.renderings = append(c.renderings, r)
	return r, nil
}

func (c *Chart) render(r *rendering, cluster *recorder) error {
	j, err := c.prepare(r, cluster)
	if err != nil {
		return err
	}
	stand := &standIns{}
	out, err := j.output(stand, j.revision(), cluster)
	if err != nil {
		return err
	}
	if stand.used || c.traits.readsRevision {
		j.markGenerated(out, cluster)
	}
	r.lookups = cluster.answers
	r.manifests = slices.Concat(j.crds, out.sorted())
	r.warnings = slices.Concat(c.stale, j.warnings, out.warnings)
	return nil
}

// job is a chart made ready for the engine, which may run it several times.
type job struct {
	*Chart
	install bool
	// enabled is the chart without its disabled dependencies.
	enabled      *helmchart.Chart
	coalesced    map[string]any
	capabilities *common.Capabilities
	// templates gives the path of each template that the engine names.
	templates map[string]string
	crds      []history.Manifest
	warnings  []manifest.Error
}

func (c *Chart) prepare(r *rendering, cluster *recorder) (*job, error) {
	j := &job{Chart: c, install: r.install, templates: map[string]string{}}
	var err error
	if j.enabled, err = c.enable(r.valuesFrom); err != nil {
		return nil, err
	}
	if j.coalesced, err = commonutil.CoalesceValues(j.enabled, c.values); err != nil {
		return nil, fmt.Errorf("the values do not fit the chart: %w", err)
	}
	if j.warnings, err = checkValues(j.enabled, j.coalesced, nil); err != nil {
		return nil, err
	}
	walk(j.enabled, func(sub *helmchart.Chart) {
		for _, f := range sub.Templates {
			j.templates[path.Join(sub.ChartFullPath(), f.Name)] = c.paths[f]
		}
	})
	if err := j.readCRDs(); err != nil {
		return nil, err
	}
	var warnings []manifest.Error
	j.capabilities, warnings, err = c.capabilities(j.visibleCRDs(cluster))
	j.warnings = append(j.warnings, warnings...)
	return j, err
}

// enable applies conditions, tags, aliases and imported values to a copy of the chart.
func (c *Chart) enable(valuesFrom *Chart) (*helmchart.Chart, error) {
	enabled := clone(c.root)
	if valuesFrom != nil {
		old, err := valuesFrom.enable(nil)
		if err != nil {
			return nil, err
		}
		// Helm's record of a release keeps no subcharts.
		old.SetDependencies()
		if enabled.Values, err = commonutil.CoalesceValues(old, c.values); err != nil {
			return nil, fmt.Errorf("reusing the values of %s: %w", valuesFrom.name, err)
		}
	}
	if err := chartutil.ProcessDependencies(enabled, copyValues(c.values)); err != nil {
		return nil, fmt.Errorf("the values do not fit the chart's dependencies: %w", err)
	}
	return enabled, c.checkDependencies(enabled)
}

func (j *job) readCRDs() error {
	for _, crd := range j.enabled.CRDObjects() {
		file, err := j.cache.Parse(j.paths[crd.File], crd.File.Data)
		if err != nil {
			return err
		}
		j.warnings = append(j.warnings, file.Warnings...)
		if file.Skipped {
			j.warnings = append(j.warnings, *faultAt(j.paths[crd.File], 0, "skipped, as it holds no Kubernetes object; files in crds/ are not templates"))
		}
		for _, doc := range file.Docs {
			j.crds = append(j.crds, history.Manifest{Doc: doc, Role: history.ChartCRD})
		}
	}
	return nil
}

// visibleCRDs are those behind .Capabilities: Helm creates crds/ before it
// renders an install, and an upgrade sees only what the cluster has.
func (j *job) visibleCRDs(cluster *recorder) []object.Object {
	var crds []object.Object
	if len(j.traits.probedGroups) > 0 {
		crds = slices.Clone(cluster.find(object.ID{Group: object.CRDGroup, Kind: object.CRDKind}))
		if !j.install {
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
	if j.install {
		return 1
	}
	return 2
}

// run returns the text of each template of a chart, by the engine's name for it.
func (j *job) run(chart *helmchart.Chart, stand *standIns, revision int, cluster *recorder) (map[string]string, error) {
	funcs := stand.funcs()
	funcs["lookup"] = cluster.lookup
	return guarded(chart, funcs, j.templates, func(chart *helmchart.Chart, funcs template.FuncMap) (map[string]string, error) {
		return engine.Engine{CustomTemplateFuncs: funcs}.RenderWithContext(context.Background(), chart, common.Values{
			"Capabilities": j.capabilities,
			// Templates can change their values.
			"Values": common.Values(copyValues(j.coalesced)),
			"Release": map[string]any{
				"Name": j.options.ReleaseName, "Namespace": j.options.Namespace, "Service": "Helm",
				"IsInstall": j.install, "IsUpgrade": !j.install, "Revision": revision,
			},
		})
	})
}

func sameManifests(a, b []history.Manifest) bool {
	return slices.EqualFunc(a, b, func(a, b history.Manifest) bool {
		return object.Equal(a.Object, b.Object) && slices.EqualFunc(a.Generated, b.Generated, slices.Equal)
	})
}
