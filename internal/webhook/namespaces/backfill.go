package namespaces

import (
	"context"
	"fmt"
	"maps"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/singleflight"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity/runlevel"
	"github.com/vestige-k8s/vestige/internal/check/podsecurity/uidrange"
	"github.com/vestige-k8s/vestige/internal/webhook/allocator"
)

const (
	backfillWorkers = 8
	backfillTimeout = 20 * time.Second
)

// Store reads namespaces for pod admission, and annotates those that are older than the webhook.
type Store struct {
	Cache      client.Reader
	Live       client.Client
	Allocator  *allocator.Allocator
	Backfilled prometheus.Counter
	Log        logr.Logger

	backfills singleflight.Group
}

// Trim is a cache transform that keeps only what admission reads of a namespace.
func Trim(obj any) (any, error) {
	ns, ok := obj.(*corev1.Namespace)
	if !ok {
		return obj, nil
	}
	return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
		Name: ns.Name, UID: ns.UID, ResourceVersion: ns.ResourceVersion, DeletionTimestamp: ns.DeletionTimestamp,
		Labels: only(ns.Labels, runlevel.Label), Annotations: only(ns.Annotations, rangeKeys()...),
	}}, nil
}

func only(all map[string]string, keys ...string) map[string]string {
	var kept map[string]string
	for _, key := range keys {
		if value, ok := all[key]; ok {
			if kept == nil {
				kept = map[string]string{}
			}
			kept[key] = value
		}
	}
	return kept
}

// Get returns a namespace, which the caller must not change. It asks the API server if the cache
// has not seen the namespace yet, or may be showing a predecessor of the same name.
func (s *Store) Get(ctx context.Context, name string) (*corev1.Namespace, error) {
	var cached corev1.Namespace
	if err := s.Cache.Get(ctx, client.ObjectKey{Name: name}, &cached); err == nil && cached.DeletionTimestamp == nil {
		return &cached, nil
	}
	return s.getLive(ctx, name)
}

func (s *Store) getLive(ctx context.Context, name string) (*corev1.Namespace, error) {
	var ns corev1.Namespace
	if err := s.Live.Get(ctx, client.ObjectKey{Name: name}, &ns); err != nil {
		return nil, fmt.Errorf("error fetching namespace %q: %w", name, err)
	}
	return &ns, nil
}

// WithRange returns the namespace with its three annotations, writing them first if it lacks any.
// A dry run writes nothing and stands the pool's last block in.
func (s *Store) WithRange(ctx context.Context, ns *corev1.Namespace, dryRun bool) (*corev1.Namespace, error) {
	if !needsBackfill(ns) {
		return ns, nil
	}
	if dryRun {
		layout := s.Allocator.Layout()
		preview := ns.DeepCopy()
		preview.Annotations, _ = layout.Annotations(layout.Pool.Len() - 1)
		if has(ns.Annotations, keyUIDs) {
			preview.Annotations[keyGroups] = ns.Annotations[keyUIDs]
		}
		maps.Copy(preview.Annotations, ns.Annotations)
		return preview, nil
	}
	shared, err, _ := s.backfills.Do(ns.Name, func() (any, error) {
		// Other requests may be waiting for this one, so it must outlive its own caller.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), backfillTimeout)
		defer cancel()
		return s.backfill(ctx, ns.Name)
	})
	filled, _ := shared.(*corev1.Namespace)
	return filled, err
}

// needsBackfill is false for a namespace whose range is unreadable: only its owner can mend that.
func needsBackfill(ns client.Object) bool {
	annotations := ns.GetAnnotations()
	if isComplete(annotations) {
		return false
	}
	_, err := uidrange.ParseBlock(annotations[keyUIDs])
	return err == nil || !has(annotations, keyUIDs)
}

func (s *Store) backfill(ctx context.Context, name string) (ns *corev1.Namespace, err error) {
	// The other replica may be annotating it too; that shows as a conflict or as a refused change.
	lostRace := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsForbidden(err) }
	err = retry.OnError(retry.DefaultRetry, lostRace, func() error {
		if ns, err = s.getLive(ctx, name); err != nil || !needsBackfill(ns) {
			return err
		}
		patch := client.MergeFromWithOptions(ns.DeepCopy(), client.MergeFromWithOptimisticLock{})
		if ns.Annotations, err = completed(ctx, s.Allocator, &ns.ObjectMeta, false); err != nil {
			return err
		}
		if err := s.Live.Patch(ctx, ns, patch); err != nil {
			return err
		}
		s.Backfilled.Inc()
		s.Log.Info("backfilled a namespace", "namespace", name, "range", ns.Annotations[keyUIDs])
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("giving namespace %q a UID range: %w", name, err)
	}
	return ns, nil
}

// BackfillAsLeader has the elected replica annotate every namespace that needs it, once awaitAllocator
// has returned true.
func (s *Store) BackfillAsLeader(mgr manager.Manager, awaitAllocator func(context.Context) bool) error {
	wanted := predicate.NewPredicateFuncs(func(ns client.Object) bool {
		return needsBackfill(ns) && ns.GetDeletionTimestamp() == nil
	})
	return builder.ControllerManagedBy(mgr).Named("backfill").
		For(&corev1.Namespace{}, builder.WithPredicates(wanted)).
		WithOptions(controller.Options{
			MaxConcurrentReconciles: backfillWorkers,
			RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](200*time.Millisecond, 30*time.Second),
		}).
		Complete(reconcile.Func(func(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
			if !awaitAllocator(ctx) {
				return reconcile.Result{}, ctx.Err()
			}
			_, err := s.backfill(ctx, req.Name)
			return reconcile.Result{}, client.IgnoreNotFound(err)
		}))
}
