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

// session runs one history's routes on a cluster, one after another.
type session struct {
	*cluster
	engine *replay.Engine
}

// run leaves the cluster as it found it. Its error is about the server, never about the route.
func (s session) run(ctx context.Context, t *trial) error {
	r, err := s.begin(t)
	if err == nil {
		err = r.walk(ctx)
	}
	t.broken = err
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return s.removeAll(ctx, object.ID{})
}

// run is one trial under way.
type run struct {
	session
	*trial
	operations scenario.Route
	scopes     schema.Scopes
	// ids are the objects that matter, Namespaces and CRDs first.
	ids    []object.ID
	memory map[object.ID]applier.Memory
	// helmRelease is the name that Helm has installed under; "" until it has.
	helmRelease string
}

func (s session) begin(t *trial) (*run, error) {
	t.faults = map[object.ID]error{}
	r := &run{session: s, trial: t, memory: map[object.ID]applier.Memory{}}
	route, err := s.engine.Scenario().Route(t.route...)
	if err != nil {
		return nil, err
	}
	r.operations = route
	shipped := map[object.ID]bool{}
	for _, op := range route {
		for id, all := range s.engine.Shipped(op) {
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
	return r, r.checkOffline()
}

func (r *run) needed() map[object.ID]bool {
	needed := map[object.ID]bool{}
	for id := range r.watched {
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
	if err := r.defineForeignKinds(); err != nil {
		return err
	}
	for i, op := range r.operations {
		apply := r.applyObjects
		if isHelm(op) {
			apply = r.applyRelease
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
		if _, watched := r.watched[id]; watched || id.HoldsData() {
			if err := r.finishDeletion(ctx, id); err != nil {
				return err
			}
		}
	}
	state := object.Set{}
	for id, apiVersion := range r.watched {
		o, err := r.get(id, apiVersion)
		if err == nil && o == nil {
			// The cluster's CRD may not serve that version.
			o, err = r.get(id, "")
		}
		if err != nil {
			return err
		}
		state[id] = o
	}
	r.states = append(r.states, state)
	return nil
}

// recreate records a refusal and gets past it as the replay does, by deleting the object.
func (r *run) recreate(ctx context.Context, refused refusal) error {
	r.refusals = append(r.refusals, refused)
	if id := refused.id; id.HoldsData() && !id.IsNamespace() || !isObject(id) {
		return errors.New(refused.message)
	}
	delete(r.memory, refused.id)
	return r.remove(ctx, refused.id)
}
