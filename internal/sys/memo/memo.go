// Package memo keeps the results of functions, so that each is computed once.
package memo

import (
	"sync"

	"k8s.io/utils/lru"
)

// Memo keeps the latest results of a pure function, up to a number of bytes. Neighbouring releases share most
// of their files, so that is enough to compute each result once, and memory does not grow with the history.
type Memo[K comparable, V any] struct {
	mutex  sync.Mutex
	latest *lru.Cache
	free   int
}

type sized[V any] struct {
	result func() (V, error)
	size   int
}

// New returns a Memo for so many bytes. It is safe for concurrent use.
func New[K comparable, V any](size int) *Memo[K, V] {
	m := &Memo[K, V]{free: size}
	m.latest = lru.NewWithEvictionFunc(0, func(_ lru.Key, entry any) { m.free += entry.(sized[V]).size })
	return m
}

// Get returns the result for a key. Size estimates the memory that a new one takes.
func (m *Memo[K, V]) Get(key K, size int, compute func() (V, error)) (V, error) {
	m.mutex.Lock()
	entry, ok := m.latest.Get(key)
	if !ok {
		entry = sized[V]{sync.OnceValues(compute), size}
		m.latest.Add(key, entry)
		m.free -= size
		for m.free < 0 {
			m.latest.RemoveOldest()
		}
	}
	m.mutex.Unlock()
	return entry.(sized[V]).result()
}

// All keeps every result, errors too. The zero value is ready, and safe for concurrent use.
type All[K comparable, V any] struct{ results sync.Map }

// Get computes a result for the first caller with this key, and has the others wait for it.
func (a *All[K, V]) Get(key K, compute func() (V, error)) (V, error) {
	result, _ := a.results.LoadOrStore(key, sync.OnceValues(compute))
	return result.(func() (V, error))()
}
