package webhook

import (
	"context"
	"fmt"

	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// watch feeds the handler with the objects of a kind, and holds readiness back until it has seen them all.
func (r *replica) watch(ctx context.Context, kind client.Object, handler toolscache.ResourceEventHandler) error {
	informer, err := r.mgr.GetCache().GetInformer(ctx, kind)
	if err != nil {
		return fmt.Errorf("watching %T: %w", kind, err)
	}
	registration, err := informer.AddEventHandler(handler)
	if err != nil {
		return fmt.Errorf("watching %T: %w", kind, err)
	}
	r.watches = append(r.watches, registration.HasSynced)
	return nil
}

func (r *replica) awaitCaches(ctx context.Context) error {
	if toolscache.WaitForCacheSync(ctx.Done(), r.watches...) {
		close(r.synced)
		r.log.Info("ready", "mode", string(r.Mode), "authorizer", string(r.Authorizer), "openshift", r.Release.String(), "pool", r.Pool.String())
	}
	return nil
}

// waitUntilSynced reports false if ctx ends first.
func (r *replica) waitUntilSynced(ctx context.Context) bool {
	select {
	case <-r.synced:
		return true
	case <-ctx.Done():
		return false
	}
}

func (r *replica) newCache(config *rest.Config, options cache.Options) (cache.Cache, error) {
	c, err := cache.New(config, options)
	return stoppableCache{c, r.stopped}, err
}

// stoppableCache ends the wait for a sync when the replica is stopped. Without it the manager of
// controller-runtime 0.25 spins forever if it is stopped while, say, RBAC keeps a cache from syncing.
type stoppableCache struct {
	cache.Cache
	stopped <-chan struct{}
}

func (c stoppableCache) WaitForCacheSync(ctx context.Context) bool {
	synced := make(chan bool, 1)
	go func() { synced <- c.Cache.WaitForCacheSync(ctx) }()
	select {
	case ok := <-synced:
		return ok
	case <-c.stopped:
		return true
	}
}
