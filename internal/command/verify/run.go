package verify

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/schema"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver"
	"github.com/vestige-k8s/vestige/internal/sim/applier"
	"github.com/vestige-k8s/vestige/internal/sim/replay"
	"github.com/vestige-k8s/vestige/internal/sim/scenario"
)

// runTrial leaves the cluster as it found it. Its error is about the server, never about the route.
func (c *cluster) runTrial(ctx context.Context, engine *replay.Engine, t *trial) error {
	t.faults = map[object.ID]error{}
	r := &run{cluster: c, engine: engine, trial: t, memory: map[object.ID]applier.Memory{}}
	t.broken = r.walk(ctx)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return c.removeAll(ctx, object.ID{})
}

// run is one trial under way.
type run struct {
	cluster    *cluster
	engine     *replay.Engine
	trial      *trial
	operations scenario.Route
	scopes     schema.Scopes
	// ids are the objects that matter, Namespaces and CRDs first.
	ids    []object.ID
	memory map[object.ID]applier.Memory
	// helmRelease is the name that Helm has installed under; "" until it has.
	helmRelease string
}

// prepare finds the route's operations, and the objects that matter.
func (r *run) prepare() error {
	route, err := r.engine.Scenario().Route(r.trial.route...)
	if err != nil {
		return err
	}
	r.operations = route
	shipped := map[object.ID]bool{}
	for _, op := range route {
		for id, all := range r.engine.Shipped(op) {
			shipped[id] = true
			r.scopes.Learn(all[0].Object)
		}
	}
	// Helm takes a release whole. The other tools take each object alone, so the rest can be left out.
	if !slices.ContainsFunc(route, isHelm) {
		needed := r.needed()
		maps.DeleteFunc(shipped, func(id object.ID, _ bool) bool { return !needed[id] })
	}
	r.ids = slices.SortedFunc(maps.Keys(shipped), object.ContainersFirst)
	return r.checkOffline()
}

func (r *run) needed() map[object.ID]bool {
	needed := map[object.ID]bool{}
	for id := range r.trial.watched {
		crd, _ := r.scopes.CRD(id)
		needed[id], needed[crd], needed[object.NamespaceID(id.Namespace)] = true, true, true
	}
	// A Service may hold the node port or address that another needs.
	for _, op := range r.operations {
		for id, manifests := range r.engine.Shipped(op) {
			if apiserver.Reserves(history.Last(manifests).Object) {
				needed[id] = true
			}
		}
	}
	return needed
}

// checkOffline refuses the one thing that could still make the server call another host.
func (r *run) checkOffline() error {
	for _, op := range r.operations {
		for _, id := range r.ids {
			if id.IsCRD() && slices.ContainsFunc(r.engine.Shipped(op)[id], func(m history.Manifest) bool {
				return m.Object.Text("spec", "conversion", "webhook", "clientConfig", "url") != ""
			}) {
				return fmt.Errorf("%s has a conversion webhook with a URL, which the server would call", id)
			}
		}
	}
	return nil
}

func (r *run) walk(ctx context.Context) error {
	if err := r.prepare(); err != nil {
		return err
	}
	if err := r.defineForeignKinds(); err != nil {
		return err
	}
	for i, op := range r.operations {
		apply := r.applyObjects
		if isHelm(op) {
			apply = r.applyRelease
		}
		if i > 0 && i == len(r.operations)-1 {
			if err := r.playPrelude(ctx); err != nil {
				return err
			}
		}
		if err := apply(ctx, i); err != nil {
			return fmt.Errorf("release %s: %w", op, err)
		}
		if err := r.observe(ctx); err != nil {
			return err
		}
	}
	return nil
}

// observe lets the deletions finish, and then reads the watched objects.
func (r *run) observe(ctx context.Context) error {
	for _, id := range r.ids {
		if _, watched := r.trial.watched[id]; watched || id.HoldsData() {
			if err := r.cluster.finishDeletion(ctx, id); err != nil {
				return err
			}
		}
	}
	if err := r.cluster.awaitUnserved(ctx, r.ids...); err != nil {
		return err
	}
	state := object.Set{}
	for id, apiVersion := range r.trial.watched {
		o, err := r.cluster.get(id, apiVersion)
		if err == nil && o == nil {
			// The cluster's CRD may not serve that version.
			o, err = r.cluster.get(id, "")
		}
		if err != nil {
			return err
		}
		state[id] = o
	}
	r.trial.states = append(r.trial.states, state)
	return nil
}

// recreate records a refusal and gets past it as the replay does, by deleting the object.
func (r *run) recreate(ctx context.Context, refused refusal) error {
	r.trial.refusals = append(r.trial.refusals, refused)
	if !scenario.Recreatable(refused.id) || !isObject(refused.id) {
		return errors.New(refused.message)
	}
	delete(r.memory, refused.id)
	return r.cluster.remove(ctx, refused.id)
}
