package rollout

import (
	"context"
	"fmt"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/vestige-k8s/vestige/internal/kube"
	"github.com/vestige-k8s/vestige/internal/object"
	"github.com/vestige-k8s/vestige/internal/podsecurity/runlevel"
	"github.com/vestige-k8s/vestige/internal/podsecurity/uidrange"
	"github.com/vestige-k8s/vestige/internal/podsecurity/workload"
)

// rangeWaiter remembers whether the cluster gives namespaces UID ranges, and which have theirs.
type rangeWaiter struct {
	mu        sync.Mutex
	allocates *bool
	ready     sync.Map
}

// awaitRange fails for now if a workload's namespace has yet to get its range. Its pods
// would be refused, and their controller would back off for longer each time.
func (r *run) awaitRange(ctx context.Context, id object.ID) error {
	if _, ready := r.ranges.ready.Load(id.Namespace); ready || !workload.IsKind(id) {
		return nil
	}
	if allocates, err := r.allocatesRanges(ctx); err != nil || !allocates {
		return err
	}
	namespace, err := r.cluster.api().Get(ctx, kube.Target{ID: object.NamespaceID(id.Namespace)})
	switch {
	case apierrors.IsForbidden(err):
	case err != nil:
		return err
	// The allocator itself runs where admission is bypassed.
	case namespace.Annotation(uidrange.UIDRangeAnnotation) == "" && !runlevel.Bypassed(id.Namespace, namespace.TextMap("metadata", "labels")):
		return fmt.Errorf("namespace %s has no UID range yet; if nothing gives it one, pass --uid-ranges=skip", id.Namespace)
	}
	r.ranges.ready.Store(id.Namespace, true)
	return nil
}

func (r *run) allocatesRanges(ctx context.Context) (bool, error) {
	if r.options.UIDRanges == RangesWait || r.options.UIDRanges == RangesSkip {
		return r.options.UIDRanges == RangesWait, nil
	}
	r.ranges.mu.Lock()
	defer r.ranges.mu.Unlock()
	if r.ranges.allocates != nil {
		return *r.ranges.allocates, nil
	}
	resource, err := r.cluster.api().Resource(kube.Target{ID: object.NamespaceID("")})
	if err != nil {
		return false, err
	}
	found := false
	err = r.cluster.api().List(ctx, kube.Query{Resource: resource, MetadataOnly: true}, func(namespace object.Object) {
		shipped := r.target.byID[namespace.ID()]
		fromManifest := shipped != nil && shipped.object.Annotation(uidrange.UIDRangeAnnotation) != ""
		found = found || !fromManifest && namespace.Annotation(uidrange.UIDRangeAnnotation) != ""
	})
	if err != nil && !apierrors.IsForbidden(err) {
		return false, err
	}
	r.ranges.allocates = &found
	return found, nil
}
