package chart

import (
	"cmp"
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

	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/manifest"
	"github.com/vestige-k8s/vestige/internal/core/object"
)

// rendering is the chart's output, or its fault, with all that it depended on.
type rendering struct {
	env     history.Env
	lookups lookups
	result  *history.Rendering
	err     error
}

// Render implements history.Template. It reuses an earlier result wherever the chart could not tell the two clusters apart.
func (c *Chart) Render(env history.Env) (*history.Rendering, error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.renderLocked(env)
}

func (c *Chart) renderLocked(env history.Env) (*history.Rendering, error) {
	if env.DefaultsFrom != nil && (Of(env.DefaultsFrom) == c || Of(env.DefaultsFrom) == nil) {
		env.DefaultsFrom = nil
	}
	for _, known := range c.renderings {
		if sameEnv(known.env, env) && known.lookups.hold(env.Lookup) {
			return known.result, known.err
		}
	}
	cluster := &recorder{cluster: env.Lookup}
	env.Lookup = nil
	result, err := c.render(env, cluster)
	if err == nil && !env.Upgrade && len(cluster.answers) == 0 {
		result.Static = c.upgradesAlike(env, result)
	}
	c.renderings = append(c.renderings, &rendering{env, cluster.answers, result, err})
	return result, err
}

func sameEnv(a, b history.Env) bool {
	return a.Upgrade == b.Upgrade && a.DefaultsFrom == b.DefaultsFrom && object.Same(object.Object(a.Values), object.Object(b.Values)) &&
		a.Name == b.Name && a.Namespace == b.Namespace && a.KubeVersion == b.KubeVersion && slices.Equal(a.APIVersions, b.APIVersions)
}

// upgradesAlike reports whether any upgrade renders as an install does that asked the cluster nothing.
func (c *Chart) upgradesAlike(env history.Env, install *history.Rendering) bool {
	if t := c.traits.with(env.Values); !t.readsInstall && !t.readsRevision {
		return true
	}
	asked := false
	env.Upgrade, env.Lookup = true, func(object.ID) []object.Object {
		asked = true
		return nil
	}
	upgrade, err := c.renderLocked(env)
	return err == nil && !asked && sameManifests(install.Manifests, upgrade.Manifests)
}

func (c *Chart) render(env history.Env, cluster *recorder) (*history.Rendering, error) {
	j, err := c.prepare(env, cluster)
	if err != nil {
		return nil, err
	}
	stand := &standIns{}
	out, err := j.output(stand, j.revision(), cluster)
	if err != nil {
		return nil, err
	}
	if stand.used || j.traits.readsRevision {
		j.markGenerated(out, cluster, stand.used)
	}
	return &history.Rendering{Manifests: slices.Concat(j.crds, out.sorted()), Warnings: slices.Concat(j.warnings, out.warnings), Unread: j.unread}, nil
}

// job is a chart made ready for the engine, which may run it several times.
type job struct {
	chart  *Chart
	env    history.Env
	traits traits
	// enabled is the chart without its disabled dependencies.
	enabled      *helmchart.Chart
	coalesced    map[string]any
	capabilities *common.Capabilities
	// templates gives the path of each template that the engine names.
	templates        map[string]string
	crds             []history.Manifest
	warnings, unread []manifest.Error
}

func (c *Chart) prepare(env history.Env, cluster *recorder) (*job, error) {
	env.Name, env.Namespace = cmp.Or(env.Name, c.root.Name()), cmp.Or(env.Namespace, history.DefaultNamespace)
	j := &job{chart: c, env: env, traits: c.traits.with(env.Values), templates: map[string]string{}}
	var err error
	j.enabled, err = c.enable(env.Values, env.DefaultsFrom)
	if err != nil {
		return nil, err
	}
	j.coalesced, err = commonutil.CoalesceValues(j.enabled, env.Values)
	if err != nil {
		return nil, fmt.Errorf("the values do not fit the chart: %w", err)
	}
	j.warnings, err = checkValues(j.enabled, j.coalesced, nil)
	if err != nil {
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
	j.capabilities, warnings, err = c.capabilities(env, j.visibleCRDs(cluster))
	j.warnings = append(j.warnings, warnings...)
	return j, err
}

// enable applies conditions, tags, aliases and imported values to a copy of the chart.
func (c *Chart) enable(values history.Values, defaultsFrom *history.Release) (*helmchart.Chart, error) {
	enabled := clone(c.root)
	if defaultsFrom != nil {
		old, err := Of(defaultsFrom).enable(values, nil)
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
		if err != nil {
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
func (j *job) visibleCRDs(cluster *recorder) []object.Object {
	var crds []object.Object
	if len(j.traits.probedGroups) > 0 {
		crds = slices.Clone(cluster.find(object.ID{Group: object.CRDGroup, Kind: object.CRDKind}))
		if j.env.Upgrade {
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
				"Name": j.env.Name, "Namespace": j.env.Namespace, "Service": "Helm",
				"IsInstall": !j.env.Upgrade, "IsUpgrade": j.env.Upgrade, "Revision": revision,
			},
		})
	})
}

func sameManifests(a, b []history.Manifest) bool {
	return slices.EqualFunc(a, b, func(a, b history.Manifest) bool {
		return object.Equal(a.Object, b.Object) && slices.EqualFunc(a.Generated, b.Generated, slices.Equal)
	})
}
