package allocator

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	internalv1 "github.com/openshift/api/securityinternal/v1"
	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/types"
	clienttesting "k8s.io/client-go/testing"
	"pgregory.net/rapid"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity/uidrange"
	"github.com/vestige-k8s/vestige/internal/webhook/metrics"
)

// simulation is replicas whose watches lag at will, and creates that advance one step at a time. A real
// API server cannot be made to take these orders on demand; package e2e runs one.
type simulation struct {
	t        *rapid.T
	client   client.Client
	now      time.Time
	replicas []*Allocator
	unseen   [][]func(*watched)
	creates  []*create
	stored   []*create
	serial   int
}

type create struct {
	ns      *corev1.Namespace
	block   uidrange.Block
	claimed bool
}

func newSimulation(t *rapid.T) *simulation {
	kinds := runtime.NewScheme()
	w := &simulation{t: t, now: time.Unix(1e9, 0), unseen: make([][]func(*watched), 2)}
	w.check(errors.Join(corev1.AddToScheme(kinds), internalv1.Install(kinds)))
	tracker := clienttesting.NewObjectTracker(kinds, serializer.NewCodecFactory(kinds).UniversalDecoder())
	w.client = fake.NewClientBuilder().WithScheme(kinds).WithObjectTracker(tracker).Build()
	for range w.unseen {
		a := New(w.client, uidrange.Pool{Start: 1000, End: 1299, BlockSize: 100}, DefaultTTL, metrics.New(prometheus.NewRegistry()))
		a.now = func() time.Time { return w.now }
		w.replicas = append(w.replicas, a)
	}
	return w
}

func (w *simulation) check(err error) {
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *simulation) replica() *Allocator { return rapid.SampledFrom(w.replicas).Draw(w.t, "replica") }

// refused tells the allocator's verdicts from its failures, of which there must be none.
func (w *simulation) refused(err error) bool {
	_, exhausted := errors.AsType[*ExhaustedError](err)
	_, overlaps := errors.AsType[*OverlapError](err)
	if !exhausted && !overlaps {
		w.check(err)
	}
	return err != nil
}

func (w *simulation) begin(t *rapid.T) {
	w.serial++
	name := rapid.SampledFrom([]string{"", "a", "b", "c"}).Draw(t, "name")
	start := rapid.SampledFrom([]uint32{0, 0, 0, 1000, 1100, 1150, 1250, 5000}).Draw(t, "preset")
	block := uidrange.Block{Start: start, End: start + 99}
	if start == 0 {
		var err error
		block, err = w.replica().Reserve(context.Background(), name, false)
		if w.refused(err) {
			return
		}
	}
	if name == "" {
		name = fmt.Sprint("generated-", w.serial)
	}
	w.creates = append(w.creates, &create{block: block, ns: &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
		Name: name, UID: types.UID(fmt.Sprint(w.serial)), Annotations: map[string]string{uidrange.UIDRangeAnnotation: block.String()},
	}}})
}

func (w *simulation) advance(t *rapid.T) {
	c := pop(t, &w.creates)
	switch {
	case !c.claimed:
		c.claimed = !w.refused(w.replica().Claim(context.Background(), c.ns.Name, c.ns.UID, c.block, false))
		if c.claimed {
			w.creates = append(w.creates, c)
		}
	case w.client.Create(context.Background(), c.ns) == nil: // it fails if the name is taken
		w.stored = append(w.stored, c)
		w.announce(func(to *watched) { to.OnAdd(c.ns, false) })
	}
}

func (w *simulation) remove(t *rapid.T) {
	c := pop(t, &w.stored)
	w.check(w.client.Delete(context.Background(), c.ns))
	w.announce(func(to *watched) { to.OnDelete(c.ns) })
}

func pop(t *rapid.T, from *[]*create) *create {
	if len(*from) == 0 {
		t.Skip("there is none")
	}
	i := rapid.IntRange(0, len(*from)-1).Draw(t, "which")
	c := (*from)[i]
	*from = slices.Delete(*from, i, i+1)
	return c
}

func (w *simulation) announce(event func(*watched)) {
	for i := range w.unseen {
		w.unseen[i] = append(w.unseen[i], event)
	}
}

func (w *simulation) catchUp(i int) {
	for _, event := range w.unseen[i] {
		event(w.replicas[i].watched)
	}
	w.unseen[i] = nil
}

// expire lets every reservation run out, by when every request in flight has timed out too.
func (w *simulation) expire() { w.now, w.creates = w.now.Add(2*DefaultTTL), nil }

func TestNoOrderOfEventsOverlapsRangesOrLeaksBlocks(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := newSimulation(t)
		t.Repeat(map[string]func(*rapid.T){
			"begin":         w.begin,
			"advance":       w.advance,
			"advance again": w.advance,
			"delete":        w.remove,
			"sweep":         func(*rapid.T) { w.check(w.replica().Sweep(context.Background())) },
			"watch":         func(t *rapid.T) { w.catchUp(rapid.IntRange(0, 1).Draw(t, "replica")) },
			"expire": func(t *rapid.T) {
				if rapid.IntRange(0, 3).Draw(t, "seldom") == 3 {
					w.expire()
				}
			},
			"": func(t *rapid.T) {
				for i, a := range w.stored {
					for _, b := range w.stored[:i] {
						if a.block.Overlaps(b.block) {
							t.Fatalf("%s has %s and %s has %s", a.ns.Name, a.block, b.ns.Name, b.block)
						}
					}
				}
			},
		})

		w.expire()
		w.catchUp(0)
		a := w.replicas[0]
		w.check(a.Sweep(context.Background()))
		got, err := a.begin(context.Background())
		w.check(err)
		want := newAllocation(a.pool)
		for _, c := range w.stored {
			want.mark(c.block)
		}
		if got.taken.Cmp(&want.taken) != 0 {
			t.Fatalf("at rest the bitmap is %b, want %b", &got.taken, &want.taken)
		}
	})
}
