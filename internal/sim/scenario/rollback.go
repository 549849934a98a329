package scenario

import (
	"fmt"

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
	derived := *s
	derived.Operations = Route{before, target, target.RollbackTo(before)}
	derived.Routes = Along(derived.Operations)
	return &derived, nil
}

// RollbackTo returns the operation that goes back from o to an earlier one.
func (o *Operation) RollbackTo(earlier *Operation) *Operation {
	back := *earlier
	back.Attempt, back.KubeVersion = applier.Attempt{Verb: applier.Rollback}, o.KubeVersion
	if earlier.Tool.Traits().RendersOnCluster && o.Tool.Traits().RendersOnCluster {
		// Both are Helm, so the one now in use finds the earlier revision.
		back.Tool = o.Tool
	}
	return &back
}
