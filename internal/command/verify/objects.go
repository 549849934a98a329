package verify

import (
	"context"
	"fmt"
	"slices"

	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver"
	"github.com/vestige-k8s/vestige/internal/sim/applier"
)

// applyObjects runs a tool that takes each object alone. One that the server
// cannot take drops out, with the objects that it defines, and the rest go on.
func (r *run) applyObjects(ctx context.Context, i int) error {
	for _, id := range r.ids {
		if crd, _ := r.scopes.CRD(id); r.trial.faults[id] == nil && r.trial.faults[crd] != nil {
			r.trial.faults[id] = r.trial.faults[crd]
		}
		if r.trial.faults[id] != nil {
			continue
		}
		err := r.applyPastRefusal(ctx, i, id)
		if err == nil {
			err = r.cluster.awaitUnserved(ctx, id)
		}
		if err != nil {
			r.trial.faults[id] = fmt.Errorf("release %s: %w", r.operations[i].Name, err)
		}
	}
	return ctx.Err()
}

func (r *run) applyPastRefusal(ctx context.Context, i int, id object.ID) error {
	err := r.applyObject(i, id)
	refused := apiserver.AsRefusal(err)
	if refused == nil || i == 0 {
		return err
	}
	if r.operations[i].Failed {
		return nil
	}
	// A create that is refused is no upgrade's fault, unless the kind is missing, a port is taken or the object is too large.
	if live, _ := r.cluster.get(id, ""); live == nil && !slices.Contains([]apiserver.Reason{apiserver.NoSuchKind, apiserver.Allocated, apiserver.TooLarge}, refused.Reason) {
		return err
	}
	if err := r.recreate(ctx, refusal{id, r.operations[i].Name, refused.Message}); err != nil {
		return err
	}
	return r.applyObject(i, id)
}

func (r *run) applyObject(i int, id object.ID) error {
	op := r.operations[i]
	step := applier.Step{ID: id, Manifests: r.engine.Shipped(op)[id], Memory: r.memory[id], Attempt: op.Attempt}
	step.Record, step.Verb = r.operations[:i+1].Begin()
	var err error
	if crd, ok := r.scopes.CRD(id); ok {
		if step.CRD, err = r.cluster.get(crd, ""); err != nil {
			return err
		}
	}
	memory, err := op.Apply(r.cluster.api, step, func() bool { return true })
	if err == nil {
		r.memory[id] = memory
	}
	return err
}
