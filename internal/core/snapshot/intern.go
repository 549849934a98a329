package snapshot

import (
	"hash/maphash"

	"github.com/vestige-k8s/vestige/internal/core/object"
)

// interner makes equal subtrees one. Most of a cluster repeats itself: replicas'
// containers, labels, field sets. A Go map costs over 300 bytes however little it holds.
type interner struct {
	seed   maphash.Seed
	values map[uint64]any
}

func newInterner() interner { return interner{maphash.MakeSeed(), map[uint64]any{}} }

// object leaves out of the table what is unique to an object.
func (in interner) object(o object.Object) object.Object {
	out := make(object.Object, len(o))
	for key, v := range o {
		if key != "metadata" {
			out[in.text(key)], _ = in.value(v)
		}
	}
	metadata := make(map[string]any, len(o.Map("metadata")))
	for key, v := range o.Map("metadata") {
		if key != "name" && key != "uid" && key != "resourceVersion" {
			v, _ = in.value(v)
		}
		metadata[in.text(key)] = v
	}
	out["metadata"] = metadata
	return out
}

func (in interner) text(s string) string {
	v, _ := in.value(s)
	return v.(string)
}

// value returns the shared equal of v, and its hash.
func (in interner) value(v any) (any, uint64) {
	var hash uint64
	switch node := v.(type) {
	case map[string]any:
		shared := make(map[string]any, len(node))
		hash = 1
		for key, child := range node {
			sharedKey, keyHash := in.value(key)
			child, childHash := in.value(child)
			shared[sharedKey.(string)] = child
			hash += maphash.Comparable(in.seed, [2]uint64{keyHash, childHash})
		}
		v = shared
	case []any:
		shared := make([]any, len(node))
		hash = 2
		for i, child := range node {
			child, childHash := in.value(child)
			shared[i] = child
			hash = maphash.Comparable(in.seed, [2]uint64{hash, childHash})
		}
		v = shared
	case string:
		hash = maphash.String(in.seed, node)
	default:
		return v, maphash.Comparable(in.seed, v)
	}
	if known, ok := in.values[hash]; ok && object.Equal(known, v) {
		return known, hash
	}
	in.values[hash] = v
	return v, hash
}
