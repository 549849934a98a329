// Package allocator hands out blocks of UIDs while a namespace is being admitted, so that no two
// namespaces overlap whatever the number of replicas. Its state is one RangeAllocation.
package allocator

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity/uidrange"
	"github.com/vestige-k8s/vestige/internal/webhook/metrics"
)

// DefaultTTL is twice the API server's request timeout, which leaves a minute for clock skew.
const DefaultTTL = 2 * time.Minute

// sweepsPerTTL sets how often blocks are collected.
const sweepsPerTTL = 8

// LayoutOf labels the blocks of a pool as OpenShift does.
func LayoutOf(pool uidrange.Pool) uidrange.Allocator {
	layout := uidrange.DefaultAllocator()
	layout.Pool = pool
	return layout
}

// ParsePool reads a pool in which every block can be given to a pod.
func ParsePool(text string) (uidrange.Pool, error) {
	pool, err := uidrange.ParsePool(text)
	switch {
	case err != nil:
		return pool, err
	case pool.Start == 0 || pool.End > math.MaxInt32:
		return pool, fmt.Errorf("UID pool %q must lie within 1-%d", text, math.MaxInt32)
	case LayoutOf(pool).Capacity() < pool.Len():
		return pool, fmt.Errorf("UID pool %q has %d blocks, but there are SELinux labels for only %d; use larger blocks",
			text, pool.Len(), LayoutOf(pool).Capacity())
	}
	return pool, nil
}

// Allocator reserves ranges. It is safe for concurrent use.
type Allocator struct {
	client  client.Client
	pool    uidrange.Pool
	ttl     time.Duration
	metrics *metrics.Metrics
	now     func() time.Time
	watched *watched
	batcher batcher
}

// New returns an allocator whose reservations last for ttl, which must be longer than any request
// to the API server can take. The client must not read from a cache.
func New(c client.Client, pool uidrange.Pool, ttl time.Duration, m *metrics.Metrics) *Allocator {
	a := &Allocator{client: c, pool: pool, ttl: ttl, metrics: m, now: time.Now, watched: newWatched(ttl)}
	a.batcher.begin = a.beginWrite
	m.Blocks.Set(float64(pool.Len()))
	return a
}

// Layout returns the pool that blocks come from, with their labels.
func (a *Allocator) Layout() uidrange.Allocator { return LayoutOf(a.pool) }

// EventHandler must be added to an informer of namespaces, and have synced, before any allocation.
func (a *Allocator) EventHandler() toolscache.ResourceEventHandler { return a.watched }

// Check fails if the stored state is unreadable or belongs to another pool. It writes nothing.
func (a *Allocator) Check(ctx context.Context) error {
	_, err := a.begin(ctx)
	return err
}

// Reserve sets a block aside for a namespace, whose name is empty under generateName.
func (a *Allocator) Reserve(ctx context.Context, name string, dryRun bool) (uidrange.Block, error) {
	var block uidrange.Block
	err := a.run(ctx, dryRun, func(ctx context.Context, tx *transaction) (err error) {
		block, err = tx.reserve(ctx, name)
		return err
	})
	if err != nil {
		if _, exhausted := errors.AsType[*ExhaustedError](err); exhausted {
			a.metrics.Exhausted.Inc()
		}
		return uidrange.Block{}, err
	}
	return block, nil
}

// Claim ties a range to the namespace that is about to be stored with it. The range is one from
// Reserve, or else a preset one, which must overlap no other.
func (a *Allocator) Claim(ctx context.Context, name string, uid types.UID, block uidrange.Block, dryRun bool) error {
	return a.run(ctx, dryRun, func(ctx context.Context, tx *transaction) error {
		return tx.claim(ctx, name, uid, block)
	})
}

func (a *Allocator) run(ctx context.Context, dryRun bool, apply change) error {
	if !dryRun {
		return a.batcher.do(ctx, apply)
	}
	tx, err := a.begin(ctx)
	if err != nil {
		return err
	}
	return apply(ctx, tx)
}

// Sweep frees the blocks of deleted namespaces and of expired reservations. It stays out of the
// batches, so that requests do not wait while it lists namespaces.
func (a *Allocator) Sweep(ctx context.Context) error {
	return retry.OnError(retry.DefaultRetry, lostRace, func() error {
		tx, err := a.beginWrite(ctx)
		if err != nil {
			return err
		}
		if err := tx.collect(ctx); err != nil {
			return err
		}
		return tx.commit(ctx)
	})
}

// KeepSweeping sweeps until ctx ends. Any number of replicas may do so.
func (a *Allocator) KeepSweeping(ctx context.Context, log logr.Logger) {
	wait.JitterUntilWithContext(ctx, func(ctx context.Context) {
		if err := a.Sweep(ctx); err != nil && !lostRace(err) && ctx.Err() == nil {
			log.Error(err, "cannot collect unused UID blocks")
		}
	}, a.ttl/sweepsPerTTL, 0.2, true)
}

// labelIsFree keeps a block out of use while a namespace with another range has its SELinux label.
func (a *Allocator) labelIsFree(block uidrange.Block) bool {
	label, ok := a.Layout().Label(block)
	return ok && !a.watched.hasLabel(label)
}
