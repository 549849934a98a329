package apply

import (
	"context"
	"fmt"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/vestige-k8s/vestige/internal/cluster/kube"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/record"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver/builtin"
	"github.com/vestige-k8s/vestige/internal/sim/applier/cvo"
)

func (r *Runner) recordTarget() kube.Target {
	return kube.Target{ID: record.ID(r.Plan.Namespace, r.Plan.Release), APIVersion: "v1"}
}

func (r *Runner) readRecord(ctx context.Context) (err error) {
	if r.stored, err = r.cluster.Client().Get(ctx, r.recordTarget()); err != nil {
		return fmt.Errorf("reading the release's record: %w", err)
	}
	r.record = record.New(r.Plan.Namespace, r.Plan.Release)
	if r.stored != nil {
		if r.record, err = r.openRecord(ctx); err != nil {
			return err
		}
		// A record may have been restored into another namespace.
		r.record.Namespace, r.record.Name = r.Plan.Namespace, r.Plan.Release
	}
	r.Plan.From, r.inventory = r.record.Version(), map[object.ID]record.Item{}
	for _, item := range r.record.Inventory {
		r.inventory[item.ID] = item
	}
	return nil
}

// known returns every object that this release or an earlier one ships, with its newest API version.
func (r *Runner) known() map[object.ID]kube.Target {
	targets := map[object.ID]kube.Target{}
	for _, s := range r.past {
		for _, m := range s.manifests {
			if !m.deletes && !cvo.IsGate(m.ID) {
				targets[m.ID] = m.Target
			}
		}
	}
	for id, item := range r.inventory {
		targets[id] = kube.Target{ID: id, APIVersion: item.APIVersion}
	}
	for _, m := range r.target.manifests {
		targets[m.ID] = m.Target
	}
	return targets
}

// readLive reads the known objects, and the Namespaces and CRDs around them.
func (r *Runner) readLive(ctx context.Context) (err error) {
	known := r.known()
	if r.live, err = r.cluster.Client().GetAll(ctx, slices.Collect(maps.Values(known))); err != nil {
		return fmt.Errorf("reading the release's objects: %w", err)
	}
	around := map[object.ID]bool{object.NamespaceID(r.options.Namespace): true}
	for _, m := range r.target.manifests {
		for _, id := range r.needs(m.Target) {
			around[id] = true
		}
	}
	for id := range around {
		if _, ok := known[id]; ok {
			continue
		}
		o, err := r.cluster.Client().Get(ctx, kube.Target{ID: id})
		switch {
		case apierrors.IsForbidden(err) && id.IsNamespace():
			// Whoever may work in one namespace only need not be allowed to see it.
			r.live[id] = object.Object{"apiVersion": "v1", "kind": "Namespace", "metadata": map[string]any{"name": id.Name}}
		case err != nil && !apierrors.IsForbidden(err):
			return fmt.Errorf("reading %s: %w", id, err)
		case o != nil:
			r.live[id] = o
		}
	}
	r.learnAppliers()
	return nil
}

// needs returns an object's Namespace and CRD.
func (r *Runner) needs(t kube.Target) []object.ID {
	var ids []object.ID
	if t.Namespace != "" {
		ids = append(ids, object.NamespaceID(t.Namespace))
	}
	if crd, ok := r.crdID(t); ok {
		ids = append(ids, crd)
	}
	return ids
}

// crdID names the CRD that a kind has or would have, unless it is built in.
func (r *Runner) crdID(t kube.Target) (object.ID, bool) {
	if crd, ok := r.target.scopes.CRD(t.ID); ok {
		return crd, true
	}
	resource, err := r.cluster.Client().Resource(t)
	if err != nil || resource.Group == "" || builtin.Lookup(resource.GroupVersion().WithKind(resource.Kind)) != nil {
		return object.ID{}, false
	}
	return object.ID{Group: object.CRDGroup, Kind: object.CRDKind, Name: resource.String()}, true
}

func (r *Runner) liveCRD(t kube.Target) object.Object {
	id, _ := r.crdID(t)
	return r.live[id]
}
