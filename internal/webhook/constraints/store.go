package constraints

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	toolscache "k8s.io/client-go/tools/cache"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity/ocp"
	"github.com/vestige-k8s/vestige/internal/check/podsecurity/scc"
	"github.com/vestige-k8s/vestige/internal/check/podsecurity/uidrange"
)

// Store is an informer's event handler that keeps the cluster's SCCs ready for admission.
type Store struct {
	release ocp.Release
	gauge   *prometheus.GaugeVec
	log     logr.Logger

	mu     sync.Mutex
	byName map[string]*constraints
	broken map[string]bool
	set    atomic.Pointer[scc.Set]
}

// NewStore returns an empty store whose sets behave as the given release does, except that they
// pass over a broken SCC.
func NewStore(release ocp.Release, broken *prometheus.GaugeVec, log logr.Logger) *Store {
	s := &Store{release: release, gauge: broken, log: log, byName: map[string]*constraints{}, broken: map[string]bool{}}
	s.rebuild()
	return s
}

// Current returns the SCCs as last seen.
func (s *Store) Current() *scc.Set { return s.set.Load() }

// OnAdd records an SCC.
func (s *Store) OnAdd(obj any, _ bool) {
	stored, ok := obj.(*constraints)
	if !ok {
		return
	}
	// One that was written while the webhook was absent or only warning has no defaults.
	c := stored.DeepCopy()
	scc.Default(c)

	s.mu.Lock()
	defer s.mu.Unlock()
	if err := unusable(c); err != nil {
		s.broken[c.Name] = true
		s.gauge.WithLabelValues(c.Name).Set(1)
		s.log.Error(err, "an SCC can admit no pod and is skipped", "scc", c.Name)
	} else {
		s.clearBroken(c.Name)
	}
	s.byName[c.Name] = c
	s.rebuild()
}

// OnUpdate records an SCC's new content.
func (s *Store) OnUpdate(_, obj any) { s.OnAdd(obj, false) }

// OnDelete forgets an SCC.
func (s *Store) OnDelete(obj any) {
	key, err := toolscache.DeletionHandlingObjectToName(obj)
	if err != nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.byName, key.Name)
	s.clearBroken(key.Name)
	s.rebuild()
}

func (s *Store) clearBroken(name string) {
	delete(s.broken, name)
	s.gauge.DeleteLabelValues(name)
}

func (s *Store) rebuild() {
	// While every SCC is sound, a failure to resolve one is the namespace's fault, and its pods
	// are refused as on OpenShift.
	options := scc.Options{Release: s.release, SkipBroken: len(s.broken) > 0}
	s.set.Store(scc.NewSet(slices.Collect(maps.Values(s.byName)), options))
}

// unusable returns why an SCC cannot be resolved even against a namespace that is in order.
func unusable(c *constraints) error {
	var ns corev1.Namespace
	ns.Name = "example"
	ns.Annotations, _ = uidrange.DefaultAllocator().Annotations(0)
	_, err := scc.NewSet([]*constraints{c}, scc.Options{}).Try(c.Name, &corev1.Pod{}, &ns)
	return err
}
