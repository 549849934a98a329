package object

import (
	"maps"
	"slices"
)

// Shape says which lists under a field are keyed. A nil Shape keys none.
type Shape struct {
	// Keys, sorted, identify the items of this list.
	Keys []string
	// Fields describes a map's fields or, at a list, its items' fields.
	// The name "*" stands for every other field.
	Fields map[string]*Shape
}

// Field returns the shape of one field.
func (s *Shape) Field(name string) *Shape {
	if s == nil {
		return nil
	}
	if child, ok := s.Fields[name]; ok {
		return child
	}
	return s.Fields["*"]
}

// Difference is one field on which two objects disagree. The side that lacks it is nil.
type Difference struct {
	Path        Path
	Left, Right any
}

// Diff compares two objects, in path order. Maps are followed to their leaves,
// keyed lists to their items, and any other list is one value. Null, {} and []
// count as absent.
func Diff(left, right Object, shape *Shape) []Difference {
	var d differ
	d.maps(nil, left, right, shape)
	return d
}

type differ []Difference

func (d *differ) values(path Path, left, right any, shape *Shape) {
	if Equal(left, right) {
		return
	}
	leftMap, rightMap, areMaps := both[map[string]any](left, right)
	if areMaps {
		d.maps(path, leftMap, rightMap, shape)
		return
	}
	if leftList, rightList, areLists := both[[]any](left, right); areLists && shape != nil && len(shape.Keys) > 0 {
		leftItems, leftOK := byKey(leftList, shape.Keys)
		rightItems, rightOK := byKey(rightList, shape.Keys)
		if leftOK && rightOK {
			d.items(path, leftItems, rightItems, shape)
			return
		}
	}
	leftPruned, rightPruned := Prune(left), Prune(right)
	if Equal(leftPruned, rightPruned) {
		return
	}
	if leftPruned == nil {
		left = nil
	}
	if rightPruned == nil {
		right = nil
	}
	*d = append(*d, Difference{path, left, right})
}

func (d *differ) maps(path Path, left, right map[string]any, shape *Shape) {
	for _, key := range differingKeys(left, right) {
		d.values(path.Child(key), left[key], right[key], shape.Field(key))
	}
}

func (d *differ) items(path Path, left, right map[string]any, shape *Shape) {
	for _, key := range differingKeys(left, right) {
		if left[key] == nil || right[key] == nil {
			*d = append(*d, Difference{path.Child(key), left[key], right[key]})
		} else {
			d.values(path.Child(key), left[key], right[key], shape)
		}
	}
}

// both returns the two values as T, if each is a T or nil.
func both[T any](left, right any) (l, r T, ok bool) {
	l, leftOK := left.(T)
	r, rightOK := right.(T)
	return l, r, (leftOK || left == nil) && (rightOK || right == nil)
}

func differingKeys(left, right map[string]any) []string {
	var keys []string
	for key, v := range left {
		if !Equal(v, right[key]) {
			keys = append(keys, key)
		}
	}
	for key := range right {
		if _, ok := left[key]; !ok {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}

// byKey fails on a repeated key, which leaves the list no identity but its order.
func byKey(list []any, keys []string) (map[string]any, bool) {
	items := make(map[string]any, len(list))
	for _, v := range list {
		item, ok := v.(map[string]any)
		if !ok {
			return nil, false
		}
		items[ItemSegment(item, keys)] = item
	}
	return items, len(items) == len(list)
}

// Prune removes, bottom up, every map entry that is null, {} or []. It returns
// nil if nothing is left, and shares whatever it leaves unchanged.
func Prune(v any) any {
	pruned, _ := prune(plain(v))
	return pruned
}

func prune(v any) (pruned any, changed bool) {
	switch v := v.(type) {
	case map[string]any:
		out := v
		for key, child := range v {
			child, childChanged := prune(child)
			if !childChanged && child != nil {
				continue
			}
			if !changed {
				out, changed = maps.Clone(v), true
			}
			out[key] = child
			if child == nil {
				delete(out, key)
			}
		}
		if len(out) == 0 {
			return nil, true
		}
		return out, changed
	case []any:
		if len(v) == 0 {
			return nil, true
		}
		out := v
		for i, item := range v {
			item, itemChanged := prune(item)
			if !itemChanged {
				continue
			}
			if !changed {
				out, changed = slices.Clone(v), true
			}
			// An empty item is still an item: a NetworkPolicy's {} rule allows everything.
			out[i] = item
			if item == nil {
				out[i] = map[string]any{}
			}
		}
		return out, changed
	}
	return v, false
}
