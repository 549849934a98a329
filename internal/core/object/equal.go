package object

import (
	"reflect"
	"slices"
	"unsafe"
)

// Equal reports whether two JSON values are the same. Shared subtrees cost nothing.
func Equal(a, b any) bool {
	b = plain(b)
	switch a := plain(a).(type) {
	case map[string]any:
		b, ok := b.(map[string]any)
		if !ok || len(a) != len(b) {
			return false
		}
		if Same(a, b) {
			return true
		}
		for key, va := range a {
			if vb, ok := b[key]; !ok || !Equal(va, vb) {
				return false
			}
		}
		return true
	case []any:
		b, ok := b.([]any)
		return ok && len(a) == len(b) && (len(a) == 0 || &a[0] == &b[0] || slices.EqualFunc(a, b, Equal))
	case int64:
		if f, ok := b.(float64); ok {
			return float64(a) == f
		}
	case float64:
		if i, ok := b.(int64); ok {
			return a == float64(i)
		}
	}
	return a == b
}

// Ref stands for one map in memory. Objects never change, so it can key a cache.
type Ref struct{ address unsafe.Pointer }

// Ref returns the reference of this very map.
func (o Object) Ref() Ref { return Ref{reflect.ValueOf(o).UnsafePointer()} }

// Same reports whether a and b are one map in memory.
func Same(a, b Object) bool { return a.Ref() == b.Ref() }
