package rollout

import (
	"context"
	"sync"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"github.com/vestige-k8s/vestige/internal/kube"
	"github.com/vestige-k8s/vestige/internal/object"
	"github.com/vestige-k8s/vestige/internal/parallel"
)

const (
	// parallelism is how many requests one lane or phase has under way.
	parallelism = 16
	// From this many objects of a kind in a namespace one list beats single gets,
	// and from this many namespaces one list of the whole cluster does.
	listFromObjects    = 5
	listFromNamespaces = 20
)

// cluster is a client that can learn of new kinds.
type cluster struct {
	config *rest.Config
	client atomic.Pointer[kube.Client]
	// discovering lets one rediscovery serve everyone who waits for it.
	discovering sync.Mutex
}

func connect(ctx context.Context, config *rest.Config) (*cluster, error) {
	c := &cluster{config: config}
	return c, c.rediscover(ctx)
}

func (c *cluster) api() *kube.Client { return c.client.Load() }

func (c *cluster) rediscover(ctx context.Context) error {
	stale := c.api()
	c.discovering.Lock()
	defer c.discovering.Unlock()
	if c.api() != stale {
		return nil
	}
	client, err := kube.Connect(ctx, c.config)
	if err == nil {
		c.client.Store(client)
	}
	return err
}

// serves reports whether the server has the kind in exactly that API version.
func (c *cluster) serves(t kube.Target) bool {
	resource, err := c.api().Resource(t)
	return err == nil && resource.APIVersion() == t.APIVersion
}

// batch is objects of one kind that one list can return.
type batch struct {
	query   kube.Query
	targets []kube.Target
}

// read returns those of the targets that exist.
func (c *cluster) read(ctx context.Context, targets []kube.Target) (object.Set, error) {
	var mu sync.Mutex
	found := object.Set{}
	add := func(id object.ID, o object.Object) {
		mu.Lock()
		defer mu.Unlock()
		found[id] = o
	}
	batches, singles := c.batches(targets)
	err := parallel.Each(ctx, parallelism, batches, func(ctx context.Context, b batch) error {
		wanted := map[object.ID]bool{}
		for _, t := range b.targets {
			wanted[t.ID] = true
		}
		err := c.api().List(ctx, b.query, func(o object.Object) {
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
	return found, parallel.Each(ctx, parallelism, singles, func(ctx context.Context, t kube.Target) error {
		o, err := c.api().Get(ctx, t)
		if o != nil {
			add(t.ID, o)
		}
		return err
	})
}

func (c *cluster) batches(targets []kube.Target) (batches []batch, singles []kube.Target) {
	type kind struct{ group, kind, apiVersion string }
	byKind := map[kind]map[string][]kube.Target{}
	for _, t := range targets {
		key := kind{t.Group, t.Kind, t.APIVersion}
		if byKind[key] == nil {
			byKind[key] = map[string][]kube.Target{}
		}
		byKind[key][t.Namespace] = append(byKind[key][t.Namespace], t)
	}
	for _, byNamespace := range byKind {
		var everywhere batch
		for namespace, targets := range byNamespace {
			switch resource, err := c.api().Resource(targets[0]); {
			case err == nil && resource.Listable && len(byNamespace) >= listFromNamespaces:
				everywhere = batch{kube.Query{Resource: resource}, append(everywhere.targets, targets...)}
			case err == nil && resource.Listable && len(targets) >= listFromObjects:
				batches = append(batches, batch{kube.Query{Resource: resource, Namespace: namespace}, targets})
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
