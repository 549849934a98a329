package object

import (
	"hash/maphash"
	"maps"
	"slices"
	"sync"
)

// Pool keeps one copy of equal maps and lists, so that what releases have in common is stored once and compares
// by pointer. The zero value is ready and safe for concurrent use; a nil Pool shares nothing.
type Pool struct {
	shards [64]struct {
		sync.Mutex
		values map[uint64]any
	}
}

var poolSeed = maphash.MakeSeed()

// Map returns the pool's copy of a map whose own maps and lists came from the pool.
func (p *Pool) Map(m map[string]any) map[string]any {
	if p == nil {
		return m
	}
	var sum uint64
	for key, v := range m {
		sum += maphash.String(poolSeed, key) * (identityHash(v) | 1)
	}
	if known, ok := p.first(sum, m).(map[string]any); ok && maps.EqualFunc(known, m, identical) {
		return known
	}
	return m
}

// List is Map for a list.
func (p *Pool) List(list []any) []any {
	if p == nil || len(list) == 0 {
		return list
	}
	var sum uint64
	for _, v := range list {
		sum = sum*31 + identityHash(v)
	}
	if known, ok := p.first(sum, list).([]any); ok && slices.EqualFunc(known, list, identical) {
		return known
	}
	return list
}

// Share puts the pool's copies in the place of all the maps and lists under m. Nobody else may hold those yet.
func (p *Pool) Share(m map[string]any) {
	for key, child := range m {
		m[key] = p.share(child)
	}
}

func (p *Pool) share(v any) any {
	switch v := v.(type) {
	case map[string]any:
		p.Share(v)
		return p.Map(v)
	case []any:
		for i, item := range v {
			v[i] = p.share(item)
		}
		return p.List(v)
	}
	return v
}

// first returns the first value that had this hash.
func (p *Pool) first(hash uint64, v any) any {
	shard := &p.shards[hash>>32%uint64(len(p.shards))]
	shard.Lock()
	defer shard.Unlock()
	if known, ok := shard.values[hash]; ok {
		return known
	}
	if shard.values == nil {
		shard.values = map[uint64]any{}
	}
	shard.values[hash] = v
	return v
}

func identityHash(v any) uint64 {
	switch v := v.(type) {
	case string:
		return maphash.String(poolSeed, v)
	case map[string]any:
		return maphash.Comparable(poolSeed, Object(v).Ref())
	case []any:
		if len(v) == 0 {
			return 0
		}
		return maphash.Comparable(poolSeed, &v[0])
	case bool, int64, float64:
		return maphash.Comparable(poolSeed, v)
	}
	return 0
}

// identical is stricter than Equal: it takes maps and lists by their address, and tells 1 from 1.0.
func identical(a, b any) bool {
	switch a := a.(type) {
	case map[string]any:
		b, ok := b.(map[string]any)
		return ok && Same(a, b)
	case []any:
		b, ok := b.([]any)
		return ok && len(a) == len(b) && (len(a) == 0 || &a[0] == &b[0])
	case nil, string, bool, int64, float64:
		return a == b
	}
	return false
}
