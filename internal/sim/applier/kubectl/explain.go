package kubectl

import (
	"github.com/vestige-k8s/vestige/internal/sim/applier"
	"github.com/vestige-k8s/vestige/internal/sim/applier/explain"
)

// Explain implements applier.Applier.
func (a *Applier) Explain(c applier.Case) applier.Explanation {
	return a.pruning.Explain(a, c, why)
}

func why(c applier.Case) string {
	if why := explain.Server(c); why != "" {
		return why
	}
	if why := explain.Collision(c); why != "" {
		return why
	}
	if c.EarlierApplier != "" && c.EarlierApplier != name {
		return "kubectl apply removes only what its last-applied annotation lists, and another tool wrote this field."
	}
	return "kubectl apply removes only what its last-applied annotation lists, and that no longer held this field when it was dropped."
}
