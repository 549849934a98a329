package chart

import (
	"slices"
	"sync"

	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
)

// maxValues is how many sets of values a chart keeps renderings for: the first, and the latest others.
const maxValues = 8

// setting is the chart with one user's name, values and version of Kubernetes, and all that it has rendered.
type setting struct {
	chart *Chart
	// env is as it was given, for an install on an empty cluster.
	env history.Env

	mutex sync.Mutex
	// job is nil if the values do not fit the chart, as err then says.
	job *job
	err error

	install, upgrade decision
	// outputs are whole ones. Another cluster needs only their variable templates run again.
	outputs []*output
	// results are distinct, so that clusters which get the same manifests get one Rendering.
	results []*history.Rendering
}

// Render implements history.Template. It reuses an earlier result wherever the chart could not tell the two clusters apart.
func (c *Chart) Render(env history.Env) (*history.Rendering, error) {
	return c.settingFor(env).render(env)
}

func (c *Chart) settingFor(env history.Env) *setting {
	if env.DefaultsFrom != nil && (Of(env.DefaultsFrom) == c || Of(env.DefaultsFrom) == nil) {
		env.DefaultsFrom = nil
	}
	env.Upgrade, env.Lookup = false, nil
	c.mutex.Lock()
	defer c.mutex.Unlock()
	values := object.Object(env.Values).Ref()
	for _, known := range c.settings[values] {
		if sameEnv(known.env, env) {
			return known
		}
	}
	if c.settings == nil {
		c.settings = map[object.Ref][]*setting{}
	}
	if c.settings[values] == nil {
		c.values = append(c.values, values)
	}
	if len(c.values) > maxValues {
		delete(c.settings, c.values[1])
		c.values = slices.Delete(c.values, 1, 2)
	}
	s := &setting{chart: c, env: env}
	c.settings[values] = append(c.settings[values], s)
	return s
}

func sameEnv(a, b history.Env) bool {
	return a.DefaultsFrom == b.DefaultsFrom && a.Name == b.Name && a.Namespace == b.Namespace &&
		a.KubeVersion == b.KubeVersion && a.SkipSchema == b.SkipSchema && slices.Equal(a.APIVersions, b.APIVersions)
}

func (s *setting) render(env history.Env) (*history.Rendering, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.job == nil && s.err == nil {
		s.job, s.err = s.chart.prepare(s.env)
	}
	if s.err != nil {
		return nil, s.err
	}
	return s.renderLocked(env.Upgrade, env.Lookup)
}

func (s *setting) renderLocked(upgrade bool, lookup func(object.ID) []object.Object) (*history.Rendering, error) {
	t, decisions := s.job.traits, &s.install
	upgrade = upgrade && (t.readsInstall || t.readsRevision || len(t.probedGroups) > 0)
	if upgrade {
		decisions = &s.upgrade
	}
	if known := decisions.follow(lookup); known != nil {
		return known.result, known.err
	}
	cluster := &recorder{cluster: lookup}
	result, err := s.renderAnew(upgrade, cluster)
	switch {
	case err != nil:
	case !upgrade && len(cluster.answers) == 0:
		result.Static = s.upgradesAlike(result)
	default:
		result = s.distinct(result)
	}
	decisions.add(cluster.answers, result, err)
	return result, err
}

func (s *setting) renderAnew(upgrade bool, cluster *recorder) (*history.Rendering, error) {
	served := servedBy(s.job.visibleCRDs(upgrade, cluster))
	for _, base := range s.outputs {
		if base.job.env.Upgrade == upgrade && slices.Equal(base.job.served, served) {
			out, err := base.job.output(base, cluster)
			if err != nil {
				return nil, err
			}
			return out.rendering(), nil
		}
	}
	j, err := s.job.on(upgrade, served)
	if err != nil {
		return nil, err
	}
	out, err := j.output(nil, cluster)
	if err != nil {
		return nil, err
	}
	if len(cluster.answers) > 0 {
		s.outputs = append(s.outputs, out)
	}
	return out.rendering(), nil
}

func (s *setting) distinct(result *history.Rendering) *history.Rendering {
	for _, known := range slices.Backward(s.results) {
		if sameManifests(known.Manifests, result.Manifests) {
			return known
		}
	}
	s.results = append(s.results, result)
	return result
}

// upgradesAlike reports whether any upgrade renders as an install does that asked the cluster nothing.
func (s *setting) upgradesAlike(install *history.Rendering) bool {
	if t := s.job.traits; !t.readsInstall && !t.readsRevision {
		return true
	}
	asked := false
	upgrade, err := s.renderLocked(true, func(object.ID) []object.Object {
		asked = true
		return nil
	})
	return err == nil && !asked && sameManifests(install.Manifests, upgrade.Manifests)
}

func sameManifests(a, b []history.Manifest) bool {
	return slices.EqualFunc(a, b, func(a, b history.Manifest) bool {
		return object.Equal(a.Object, b.Object) && slices.EqualFunc(a.Generated, b.Generated, slices.Equal)
	})
}
