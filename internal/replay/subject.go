package replay

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/vestige-k8s/vestige/internal/finding"
	"github.com/vestige-k8s/vestige/internal/history"
	"github.com/vestige-k8s/vestige/internal/object"
	"github.com/vestige-k8s/vestige/internal/schema"
	"github.com/vestige-k8s/vestige/internal/server"
)

// subject is the replay of one object.
type subject struct {
	*analysis
	track *track
	id    object.ID

	// finals holds the states at the target for each of the plan's graphs.
	finals    [][]*node
	sightings []sighting
	// fresh is the object on a fresh install of the target, or nil.
	fresh   *view
	shape   *object.Shape
	views   map[viewKey]*view
	results []*result
	unknown []finding.Unknown
	fault   error
	// installed caches installs.
	installed []object.Object
}

// view is one final state as a client reads it, with the findings that it shows.
type view struct {
	object  object.Object
	results []*result
}

type viewKey struct {
	cell *cell
	crd  object.Ref
}

// result is a finding in the making.
type result struct {
	finding.Finding
	births          births
	via             route
	upgraded, fresh object.Object
	// value and freshValue are never redacted.
	value, freshValue any
	byDesign          bool
}

func (s *subject) replay(ctx context.Context) error {
	for _, g := range s.plan.graphs {
		finals, sightings, err := s.walk(ctx, s.track, s.plan, g)
		if errors.Is(err, errTooManyStates) {
			s.unknown = append(s.unknown, finding.Unknown{
				What: s.id.String() + " on routes that skip some releases",
				Why:  fmt.Sprintf("it has more than %d states at one release, so only each birth's longest and shortest routes were replayed", maxStates),
			})
		} else if err != nil {
			return err
		}
		s.finals, s.sightings = append(s.finals, finals), append(s.sightings, sightings...)
	}
	if err := s.compare(); err != nil {
		return err
	}
	if len(s.results) == 0 && len(s.sightings) == 0 {
		return nil
	}
	if err := s.installAll(); err != nil {
		return err
	}
	for _, r := range s.results {
		s.explainDifference(r)
	}
	s.explainSightings()
	s.separateKeys()
	return nil
}

// compare sets each final state against the fresh install.
func (s *subject) compare() error {
	w, err := s.follow(s.track, route{s.plan.target})
	if err != nil {
		return err
	}
	s.fresh = &view{object: s.read(s.track, w, s.track.subject, "")}
	s.views = map[viewKey]*view{s.viewKey(w): s.fresh}
	freshHalted := w.cells[s.track.subject].halted != ""
	halted := map[string]births{}
	if freshHalted {
		halted[w.cells[s.track.subject].halted] = bornIn(s.plan.target)
	}
	for _, n := range slices.Concat(s.finals...) {
		why := n.cells[s.track.subject].halted
		if why != "" {
			halted[why] = halted[why].union(n.births)
		}
		v := s.views[s.viewKey(n.world)]
		if v == nil {
			v = &view{object: s.fresh.object}
			if why == "" && !freshHalted {
				v = s.newView(n, s.track.crdOf(w, s.track.subject))
			}
			s.views[s.viewKey(n.world)] = v
		}
		for _, r := range v.results {
			r.births = r.births.union(n.births)
		}
	}
	for why, born := range halted {
		s.unknown = append(s.unknown, finding.Unknown{What: fmt.Sprintf("%s on clusters born in %s", s.id, strings.Join(born.among(s.plan.stages), ", ")), Why: why})
	}
	return nil
}

func (s *subject) viewKey(w world) viewKey {
	return viewKey{w.cells[s.track.subject], s.track.crdOf(w, s.track.subject).Ref()}
}

func (s *subject) newView(n *node, freshCRD object.Object) *view {
	fresh := s.fresh.object
	v := &view{object: s.read(s.track, n.world, s.track.subject, fresh.APIVersion())}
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
		for _, d := range object.Diff(server.WithoutAllocated(v.object, fresh).Content().Without("apiVersion"), fresh.Content().Without("apiVersion"), s.shape) {
			switch {
			case d.Right == nil:
				add(finding.LeftoverField, d)
			case d.Left == nil:
				add(finding.MissingField, d)
			case !s.generated(d.Path):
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
			return slices.ContainsFunc(spellings(s.id, path), func(p object.Path) bool { return p.HasPrefix(generated...) })
		})
	})
}

func (s *subject) manifests(at *stage) []history.Manifest { return at.fresh.manifests[s.id] }

// installAll finds the object on a fresh install of each of the plan's releases, which is what causes are read from.
func (s *subject) installAll() error {
	s.installed = make([]object.Object, len(s.plan.stages))
	for i, at := range s.plan.stages {
		w, err := s.follow(s.track, route{at})
		if err != nil {
			return err
		}
		s.installed[i] = w.cells[s.track.subject].stored
	}
	return nil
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
