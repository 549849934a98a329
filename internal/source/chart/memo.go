package chart

import (
	"sync"

	"k8s.io/utils/lru"
)

// memo keeps the latest results of a pure function, up to a number of bytes. Neighbouring releases share most
// of their files, so that is enough to compute each result once, and memory does not grow with the history.
type memo[K comparable, V any] struct {
	mutex  sync.Mutex
	latest *lru.Cache
	free   int
}

type memoEntry[V any] struct {
	result func() (V, error)
	size   int
}

func newMemo[K comparable, V any](size int) *memo[K, V] {
	m := &memo[K, V]{free: size}
	m.latest = lru.NewWithEvictionFunc(0, func(_ lru.Key, entry any) { m.free += entry.(memoEntry[V]).size })
	return m
}

// get returns the result for a key. Size estimates the memory that a new one takes.
func (m *memo[K, V]) get(key K, size int, compute func() (V, error)) (V, error) {
	m.mutex.Lock()
	entry, ok := m.latest.Get(key)
	if !ok {
		entry = memoEntry[V]{sync.OnceValues(compute), size}
		m.latest.Add(key, entry)
		m.free -= size
		for m.free < 0 {
			m.latest.RemoveOldest()
		}
	}
	m.mutex.Unlock()
	return entry.(memoEntry[V]).result()
}

// textRef stands for a file's text in memory. Releases hold one copy of equal files.
type textRef struct {
	first *byte
	size  int
}

func refOf(text []byte) textRef {
	if len(text) == 0 {
		return textRef{}
	}
	return textRef{&text[0], len(text)}
}
