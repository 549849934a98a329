package scenario

import (
	"fmt"
	"slices"

	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/applier"
)

// Rollback returns the scenario of one route: an install of the release before the target, the upgrade,
// and the way back. It is nil if no release comes before the target.
func (s *Scenario) Rollback() (*Scenario, error) {
	operations := s.Routes.Operations
	if len(operations) < 2 {
		return nil, nil
	}
	before, target := operations[len(operations)-2], operations.Last()
	if traits := target.Tool.Traits(); traits.ForwardOnly {
		return nil, fmt.Errorf("--paths %s: the applier %s never goes back to an earlier release", RollbackPath, traits.Name)
	}
	back, err := s.RollbackTo(before, target)
	if err != nil {
		return nil, err
	}
	derived := *s
	derived.Operations = Route{before, target, back}
	derived.Routes = Along(derived.Operations)
	return &derived, nil
}

// RollbackTo returns the operation that goes back to an earlier one from the newest.
func (s *Scenario) RollbackTo(earlier, newest *Operation) (*Operation, error) {
	back := *earlier
	back.Attempt, back.KubeVersion = applier.Attempt{Verb: applier.Rollback}, newest.KubeVersion
	if !earlier.Tool.Traits().RendersOnCluster || !newest.Tool.Traits().RendersOnCluster {
		return &back, nil
	}
	// Both are Helm, so the one now in use finds the earlier revision.
	back.Tool = newest.Tool
	record, _ := back.Tool.Begin(applier.Record{}, newest.Attempt)
	if _, verb := back.Tool.Begin(record, back.Attempt); verb != applier.Rollback {
		return &back, nil
	}
	stored, err := earlier.Rendered(s.Env(earlier))
	if err != nil {
		return nil, earlier.Locate(err)
	}
	// The revision holds the values that were drawn for it. A name that was drawn still differs from the next revision's.
	stored.Template, stored.Manifests = nil, slices.Clone(stored.Manifests)
	for i, m := range stored.Manifests {
		stored.Manifests[i] = history.Manifest{Doc: m.Doc, Role: m.Role}
		if m.NamedAnew() {
			stored.Manifests[i].Generated = []object.Path{{"metadata", "name"}}
		}
	}
	back.Release = stored
	return &back, nil
}
