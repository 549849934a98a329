package apply

import (
	"context"
	"fmt"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity/runlevel"
	"github.com/vestige-k8s/vestige/internal/check/podsecurity/uidrange"
	"github.com/vestige-k8s/vestige/internal/check/podsecurity/workload"
	"github.com/vestige-k8s/vestige/internal/cluster/kube"
	"github.com/vestige-k8s/vestige/internal/core/object"
)

// rangeWaiter remembers whether the cluster gives namespaces UID ranges, and which have theirs.
type rangeWaiter struct {
	mu        sync.Mutex
	allocates *bool
	ready     sync.Map
}

// awaitRange fails for now if a new workload's namespace has yet to get its range. Its pods
// would be refused, and their controller would back off for longer each time.
func (r *run) awaitRange(ctx context.Context, s *Step) error {
	id := s.ID
	if _, ready := r.ranges.ready.Load(id.Namespace); ready || exists(s.live) || !workload.IsKind(id) {
		return nil
	}
	if allocates, err := r.allocatesRanges(ctx); err != nil || !allocates {
		return err
	}
	namespace, err := r.runner.cluster.Client().Get(ctx, kube.Target{ID: object.NamespaceID(id.Namespace)})
	switch {
	case apierrors.IsForbidden(err):
	case err != nil:
		return err
	// The allocator itself runs where admission is bypassed.
	case !hasRange(namespace) && !runlevel.Bypassed(id.Namespace, namespace.TextMap("metadata", "labels")):
		return fmt.Errorf("namespace %s has no UID range yet; if nothing gives it one, pass --uid-ranges=skip", id.Namespace)
	}
	r.ranges.ready.Store(id.Namespace, true)
	return nil
}

func (r *run) allocatesRanges(ctx context.Context) (bool, error) {
	if r.runner.options.UIDRanges == RangesWait || r.runner.options.UIDRanges == RangesSkip {
		return r.runner.options.UIDRanges == RangesWait, nil
	}
	r.ranges.mu.Lock()
	defer r.ranges.mu.Unlock()
	if r.ranges.allocates != nil {
		return *r.ranges.allocates, nil
	}
	found, err := r.showsAllocator(ctx)
	if err != nil && !apierrors.IsForbidden(err) {
		return false, err
	}
	r.ranges.allocates = &found
	return found, nil
}

// showsAllocator looks for a range that the release did not ship. One may have come along with a
// copied Namespace, but an allocator would not have left kube-system to run its pods without one.
func (r *run) showsAllocator(ctx context.Context) (found bool, err error) {
	api, systemHasRange := r.runner.cluster.Client(), false
	err = api.ListKind(ctx, kube.Target{ID: object.ID{Kind: "Namespace"}}, kube.Query{MetadataOnly: true}, func(namespace object.Object) {
		if shipped := r.runner.target.byID[namespace.ID()]; hasRange(namespace) && (shipped == nil || !hasRange(shipped.object)) {
			found, systemHasRange = true, systemHasRange || namespace.Name() == metav1.NamespaceSystem
		}
	})
	if err == nil && found && !systemHasRange {
		running := kube.Query{Namespace: metav1.NamespaceSystem, Fields: "status.phase=Running", MetadataOnly: true}
		err = api.ListKind(ctx, kube.Target{ID: object.ID{Kind: "Pod"}}, running, func(object.Object) { found = false })
	}
	return found, err
}

func hasRange(namespace object.Object) bool {
	return namespace.Annotation(uidrange.UIDRangeAnnotation) != ""
}
