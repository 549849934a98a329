package explore

import (
	"cmp"
	"slices"
	"sync"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/replay"
	"github.com/vestige-k8s/vestige/internal/sim/scenario"
)

// scenarioOf returns one route of the scenario's operations in a trial's configuration.
func (e *explorer) scenarioOf(t *trial, route ...*scenario.Operation) (*scenario.Scenario, error) {
	s, release := *e.scenario, e.withoutIdleCRDs(t)
	s.Name, s.Operations, s.Notices = cmp.Or(t.releaseName, s.Name), nil, nil
	for _, op := range route {
		configured := *op
		configured.Release = release(op.Release)
		switch op {
		case e.from:
			configured.Values = t.values[0]
		case e.to:
			configured.Values = t.values[1]
		default:
			configured.Values = t.over(op.Values)
		}
		if err := s.Add(&configured, op.Tool.Traits().Name, e.options.Scenario); err != nil {
			return nil, err
		}
	}
	s.Routes = scenario.Along(s.Operations)
	return &s, nil
}

// hopOf returns the hop in a trial's configuration, with the scenario's own tools, for those who would run it.
func (e *explorer) hopOf(t *trial) *scenario.Scenario {
	s, before, after := *e.scenario, *e.from, *e.to
	s.Name, before.Values, after.Values = cmp.Or(t.releaseName, s.Name), t.values[0], t.values[1]
	s.Operations = scenario.Route{&before, &after}
	s.Routes = scenario.Along(s.Operations)
	return &s
}

func (e *explorer) replay(t *trial, route ...*scenario.Operation) (*finding.Report, error) {
	s, err := e.scenarioOf(t, route...)
	if err != nil {
		return nil, err
	}
	return e.report(s)
}

func (e *explorer) report(s *scenario.Scenario) (*finding.Report, error) {
	engine, err := replay.New(s)
	if err != nil {
		return nil, err
	}
	return engine.Report(e.ctx)
}

// withoutIdleCRDs leaves out the CRDs that a configuration neither changes nor uses. They
// are most of the work of a replay, and the default configuration has met them already.
func (e *explorer) withoutIdleCRDs(t *trial) func(*history.Release) *history.Release {
	base, used, idle := e.trial(configuration{}), map[string]bool{}, map[object.ID]bool{}
	sides := [...][2]object.Set{{t.before().objects, base.before().objects}, {t.after().objects, base.after().objects}}
	for _, side := range sides {
		for id := range side[0] {
			used[id.Group+"/"+id.Kind] = true
		}
	}
	for _, side := range sides {
		for id, o := range side[0] {
			if id.IsCRD() && !used[o.Text("spec", "group")+"/"+o.Text("spec", "names", "kind")] &&
				object.Equal(sides[0][0][id], sides[0][1][id]) && object.Equal(sides[1][0][id], sides[1][1][id]) {
				idle[id] = true
			}
		}
	}
	return func(r *history.Release) *history.Release {
		// A chart of nothing else would seem to render nothing.
		if len(idle) == 0 || len(idle) >= len(t.after().objects) {
			return r
		}
		partial := *r
		partial.Template = &partialTemplate{whole: r, leftOut: idle}
		return &partial
	}
}

// partialTemplate renders a release without some objects.
type partialTemplate struct {
	whole      *history.Release
	leftOut    map[object.ID]bool
	renderings sync.Map
}

func (p *partialTemplate) Render(env history.Env) (*history.Rendering, error) {
	if env.DefaultsFrom != nil {
		if other, ok := env.DefaultsFrom.Template.(*partialTemplate); ok {
			env.DefaultsFrom = other.whole
		}
	}
	whole, err := p.whole.Render(env)
	if err != nil {
		return nil, err
	}
	partial := *whole
	partial.Manifests = slices.DeleteFunc(slices.Clone(whole.Manifests), func(m history.Manifest) bool { return p.leftOut[m.Object.ID()] })
	known, _ := p.renderings.LoadOrStore(whole, &partial)
	return known.(*history.Rendering), nil
}
