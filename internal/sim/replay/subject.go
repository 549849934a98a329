package replay

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/schema"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver"
	"github.com/vestige-k8s/vestige/internal/sim/scenario"
)

// subject is the replay of one object.
type subject struct {
	engine *Engine
	plan   *plan
	group  *objectGroup
	id     object.ID

	// finals holds the states at the target for each of the plan's graphs.
	finals      [][]node
	routeEvents []routeEvent
	// fresh is the object on a fresh install of the target, or nil.
	fresh   *view
	shape   *object.Shape
	views   map[viewKey]*view
	results []*result
	unknown []finding.Unknown
	fault   error
	// onFreshCluster marks an object that would be an orphan, did a real fresh cluster not have it.
	onFreshCluster bool
	// installed is the object on a fresh install of each operation, which is what causes are read from.
	installed []object.Object
}

// view is one final state as a client reads it, with the findings that it shows.
type view struct {
	object  object.Object
	results []*result
	// serial tells it from the other views of an analysis.
	serial uint64
}

type viewKey struct {
	state *sharedState
	crd   object.Ref
}

// result is a finding in the making.
type result struct {
	finding.Finding
	births births
	via    scenario.Route
	// at is the operation that a finding about a hop comes with.
	at              *scenario.Operation
	upgraded, fresh object.Object
	// alsoRefused are the other fields that stop every hop which a refusal stops.
	alsoRefused []object.Path
	// value and freshValue are never redacted.
	value, freshValue any
}

func (s *subject) replay(ctx context.Context) error {
	installs, err := s.install(s.plan.Births)
	if err != nil {
		return err
	}
	for _, g := range s.plan.graphs {
		finals, routeEvents, err := s.engine.walk(ctx, s.group, s.plan, g, installs)
		if errors.Is(err, errTooManyStates) {
			s.unknown = append(s.unknown, finding.Unknown{
				What: s.id.String() + " on routes that skip some releases",
				Why:  fmt.Sprintf("it has more than %d states at one release, so only each birth's longest and shortest routes were replayed", maxStates),
			})
		} else if err != nil {
			return err
		}
		s.finals, s.routeEvents = append(s.finals, finals), append(s.routeEvents, routeEvents...)
	}
	if err := s.compare(); err != nil {
		return err
	}
	s.dropAdopted()
	if len(s.results) == 0 && len(s.routeEvents) == 0 {
		return nil
	}
	if len(s.plan.Births) < len(s.plan.Operations) {
		if installs, err = s.install(s.plan.Operations); err != nil {
			return err
		}
	}
	s.installed = make([]object.Object, len(installs))
	for i, end := range installs {
		s.installed[i] = end.states[s.group.subject].stored
	}
	for _, r := range s.results {
		s.explainDifference(r)
	}
	s.explainEvents()
	s.separateKeys()
	return nil
}

// compare sets each final state against the fresh install.
func (s *subject) compare() error {
	end, err := s.engine.follow(s.group, s.plan.target)
	if err != nil {
		return err
	}
	s.fresh = &view{object: s.engine.read(s.group, end, s.group.subject, "")}
	s.views = map[viewKey]*view{s.viewKey(end): s.fresh}
	freshHalted := end.states[s.group.subject].halted != ""
	halted := map[string]births{}
	if freshHalted {
		halted[end.states[s.group.subject].halted] = s.plan.bornIn(s.plan.target)
	}
	for _, n := range slices.Concat(s.finals...) {
		why := n.states[s.group.subject].halted
		if why != "" {
			halted[why] = halted[why].union(n.births)
		}
		v := s.views[s.viewKey(n.groupState)]
		if v == nil {
			v = &view{object: s.fresh.object}
			if why == "" && !freshHalted {
				v = s.newView(&n, s.group.crdOf(end, s.group.subject))
			}
			s.views[s.viewKey(n.groupState)] = v
		}
		for _, r := range v.results {
			r.births = r.births.union(n.births)
		}
	}
	for why, born := range halted {
		s.unknown = append(s.unknown, finding.Unknown{What: fmt.Sprintf("%s on clusters born in %s", s.id, history.NewAxis(s.plan.Operations.Names()).Ranges(s.plan.names(born, s.plan.Operations))), Why: why})
	}
	return nil
}

func (s *subject) viewKey(end groupState) viewKey {
	return viewKey{end.states[s.group.subject], s.group.crdOf(end, s.group.subject).Ref()}
}

func (s *subject) newView(n *node, freshCRD object.Object) *view {
	fresh := s.fresh.object
	v := &view{object: s.engine.read(s.group, n.groupState, s.group.subject, fresh.APIVersion())}
	// Whoever installs a release that no longer ships a CRD gets it from elsewhere, with its defaults.
	if kept := s.group.crdOf(n.groupState, s.group.subject); freshCRD == nil && kept != nil && fresh != nil {
		if read, err := s.engine.server.Do(fresh, kept, apiserver.Request{Verb: apiserver.Get, ID: s.id, APIVersion: fresh.APIVersion()}); err == nil {
			fresh = read.Reply
		}
	}
	add := func(kind finding.Type, d object.Difference) {
		i := slices.IndexFunc(s.results, func(r *result) bool {
			return r.Type == kind && slices.Equal(r.Path, d.Path) && object.Equal(r.value, d.Left)
		})
		if i < 0 {
			i = len(s.results)
			s.results = append(s.results, &result{
				Finding: finding.Finding{Type: kind, ID: s.id, Path: d.Path},
				via:     n.route(), upgraded: v.object, fresh: fresh, value: d.Left, freshValue: d.Right,
			})
		}
		v.results = append(v.results, s.results[i])
	}
	switch {
	case v.object == nil && fresh == nil:
	case fresh == nil:
		add(finding.Orphan, object.Difference{})
	case v.object == nil:
		add(finding.MissingObject, object.Difference{})
	default:
		if s.shape == nil {
			s.shape = schema.ShapeOf(fresh, freshCRD)
		}
		for _, d := range object.Diff(apiserver.WithoutAllocated(v.object, fresh).Content().Without("apiVersion"), fresh.Content().Without("apiVersion"), s.shape) {
			switch {
			case d.Right == nil:
				add(finding.LeftoverField, d)
			case d.Left == nil:
				add(finding.MissingField, d)
			case !s.generated(d.Path) && !s.awaitsPinning(d):
				add(finding.StaleValue, d)
			}
		}
	}
	return v
}

// generated reports whether a fresh install draws the field at random, so that no two clusters agree on it.
func (s *subject) generated(path object.Path) bool {
	return slices.ContainsFunc(s.manifests(s.plan.target), func(m history.Manifest) bool {
		return slices.ContainsFunc(m.Generated, func(generated object.Path) bool {
			return slices.ContainsFunc(object.Spellings(s.id, path), func(p object.Path) bool { return p.HasPrefix(generated...) })
		})
	})
}

// awaitsPinning reports whether a pull policy differs only because an unreleased tree says :latest, where its release will pin the image.
func (s *subject) awaitsPinning(d object.Difference) bool {
	return s.plan.target.Name == history.WorkingTreeName && d.Path.Last() == "imagePullPolicy" && d.Right == "Always" &&
		!history.Last(s.manifests(s.plan.target)).Object.Has(d.Path)
}

func (s *subject) manifests(at *scenario.Operation) []history.Manifest {
	return s.engine.Shipped(at)[s.id]
}

// install returns the group on a fresh install of each of some operations, by their index in the plan.
func (s *subject) install(operations scenario.Route) ([]groupState, error) {
	installs, empty := make([]groupState, len(s.plan.Operations)), s.group.empty()
	for _, op := range operations {
		h, err := s.engine.hop(s.group, empty, op, true)
		if err != nil {
			return nil, err
		}
		installs[s.plan.index[op]] = h.to
	}
	return installs, nil
}

// separateKeys tells apart findings that differ only in a Secret's value, which no key may be derived from.
func (s *subject) separateKeys() {
	seen := map[string]bool{}
	for _, r := range s.results {
		for seen[r.Key] {
			r.Key = finding.NewKey(r.Key)
		}
		seen[r.Key] = true
	}
}
