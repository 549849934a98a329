package kube

import (
	"context"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sys/parallel"
)

const (
	// Parallelism is how many small requests one task has under way.
	Parallelism = 16
	// From this many objects of a kind in a namespace one list beats single gets,
	// and from this many namespaces one list of the whole cluster does.
	listFromObjects    = 5
	listFromNamespaces = 20
)

// batch is objects of one kind that one list can return.
type batch struct {
	query   Query
	targets []Target
}

// GetAll returns those of the targets that exist, with a list in place of many gets where that is allowed.
func (c *Client) GetAll(ctx context.Context, targets []Target) (object.Set, error) {
	var mu sync.Mutex
	found := object.Set{}
	add := func(id object.ID, o object.Object) {
		mu.Lock()
		defer mu.Unlock()
		found[id] = o
	}
	batches, singles := c.batches(targets)
	err := parallel.Each(ctx, Parallelism, batches, func(ctx context.Context, b batch) error {
		wanted := map[object.ID]bool{}
		for _, t := range b.targets {
			wanted[t.ID] = true
		}
		err := c.List(ctx, b.query, func(o object.Object) {
			if id := o.ID(); wanted[id] {
				add(id, o)
			}
		})
		if !apierrors.IsForbidden(err) {
			return err
		}
		mu.Lock()
		defer mu.Unlock()
		singles = append(singles, b.targets...)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return found, parallel.Each(ctx, Parallelism, singles, func(ctx context.Context, t Target) error {
		o, err := c.Get(ctx, t)
		if o != nil {
			add(t.ID, o)
		}
		return err
	})
}

func (c *Client) batches(targets []Target) (batches []batch, singles []Target) {
	type kind struct{ group, kind, apiVersion string }
	byKind := map[kind]map[string][]Target{}
	for _, t := range targets {
		key := kind{t.Group, t.Kind, t.APIVersion}
		if byKind[key] == nil {
			byKind[key] = map[string][]Target{}
		}
		byKind[key][t.Namespace] = append(byKind[key][t.Namespace], t)
	}
	for _, byNamespace := range byKind {
		var everywhere batch
		for namespace, targets := range byNamespace {
			switch resource, err := c.Resource(targets[0]); {
			case err == nil && resource.Listable && len(byNamespace) >= listFromNamespaces:
				everywhere = batch{Query{Resource: resource}, append(everywhere.targets, targets...)}
			case err == nil && resource.Listable && len(targets) >= listFromObjects:
				batches = append(batches, batch{Query{Resource: resource, Namespace: namespace}, targets})
			default:
				singles = append(singles, targets...)
			}
		}
		if len(everywhere.targets) > 0 {
			batches = append(batches, everywhere)
		}
	}
	return batches, singles
}
