package allocator

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity/uidrange"
)

const listPageSize = 2000

// holder is a stored namespace with a readable range.
type holder struct {
	name  string
	uid   types.UID
	block uidrange.Block
	label string
}

func holderOf(ns metav1.Object) (holder, bool) {
	annotations := ns.GetAnnotations()
	block, err := uidrange.ParseBlock(annotations[uidrange.UIDRangeAnnotation])
	h := holder{name: ns.GetName(), uid: ns.GetUID(), block: block, label: annotations[uidrange.MCSAnnotation]}
	return h, err == nil && !block.Empty()
}

// listHolders asks the API server, so the answer is not older than anything read before it.
func listHolders(ctx context.Context, from client.Reader) ([]holder, error) {
	holders := []holder{}
	for next := ""; ; {
		var page metav1.PartialObjectMetadataList
		page.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("NamespaceList"))
		if err := from.List(ctx, &page, client.Limit(listPageSize), client.Continue(next)); err != nil {
			return nil, fmt.Errorf("listing namespaces: %w", err)
		}
		for i := range page.Items {
			if h, ok := holderOf(&page.Items[i]); ok {
				holders = append(holders, h)
			}
		}
		next = page.Continue
		if next == "" {
			return holders, nil
		}
	}
}

// watched is what an informer has shown of the holders. It lags, so it may show that a range is
// in use but never that it is free.
type watched struct {
	// memory is how long a deleted holder is remembered.
	memory time.Duration

	mu       sync.RWMutex
	holders  map[types.UID]holder
	labels   map[string]int
	departed []departure // oldest first
}

type departure struct {
	holder
	at time.Time
}

func newWatched(memory time.Duration) *watched {
	return &watched{memory: memory, holders: map[types.UID]holder{}, labels: map[string]int{}}
}

func (w *watched) OnAdd(obj any, _ bool) { w.OnUpdate(nil, obj) }

func (w *watched) OnUpdate(old, obj any) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if ns, ok := old.(metav1.Object); ok {
		w.forget(ns.GetUID())
	}
	if ns, ok := obj.(metav1.Object); ok {
		if h, ok := holderOf(ns); ok {
			w.holders[h.uid] = h
			w.labels[h.label]++
		}
	}
}

func (w *watched) OnDelete(obj any) {
	if missed, ok := obj.(toolscache.DeletedFinalStateUnknown); ok {
		obj = missed.Obj
	}
	ns, ok := obj.(metav1.Object)
	if !ok {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	now := time.Now()
	for len(w.departed) > 0 && now.Sub(w.departed[0].at) > w.memory {
		w.departed = w.departed[1:]
	}
	if h, ok := w.forget(ns.GetUID()); ok {
		w.departed = append(w.departed, departure{h, now})
	}
}

func (w *watched) forget(uid types.UID) (holder, bool) {
	h, ok := w.holders[uid]
	if ok {
		delete(w.holders, uid)
		if w.labels[h.label]--; w.labels[h.label] == 0 {
			delete(w.labels, h.label)
		}
	}
	return h, ok
}

func (w *watched) all() []holder {
	w.mu.RLock()
	defer w.mu.RUnlock()
	return slices.AppendSeq(make([]holder, 0, len(w.holders)), maps.Values(w.holders))
}

// markIn records every holder in the allocation: one that predates the webhook was never reserved.
func (w *watched) markIn(l *allocation) {
	w.mu.RLock()
	defer w.mu.RUnlock()
	for _, h := range w.holders {
		l.mark(h.block)
	}
}

func (w *watched) hasLabel(label string) bool {
	w.mu.RLock()
	defer w.mu.RUnlock()
	return w.labels[label] > 0
}

// fulfilled reports whether the very namespace that a reservation was made for has been stored with it.
func (w *watched) fulfilled(r reservation) bool {
	w.mu.RLock()
	defer w.mu.RUnlock()
	if h, ok := w.holders[r.UID]; ok {
		return h.block == r.Range.Block
	}
	return slices.ContainsFunc(w.departed, func(d departure) bool { return d.uid == r.UID })
}

// sortByDeletion orders blocks by when their holders were deleted, with the long forgotten first.
func (w *watched) sortByDeletion(pool uidrange.Pool, blocks []int) {
	w.mu.RLock()
	defer w.mu.RUnlock()
	rank := map[int]int{}
	for order, d := range w.departed {
		for i, end := touched(pool, d.block); i < end; i++ {
			rank[i] = order + 1
		}
	}
	slices.SortStableFunc(blocks, func(a, b int) int { return rank[a] - rank[b] })
}
