package removal

import (
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/vestige-k8s/vestige/internal/core/object"
)

// leaves yields an object's innermost fields, empty ones too, but for its identity.
func leaves(o object.Object, shape *object.Shape) iter.Seq2[object.Path, any] {
	content := o.Without("apiVersion").Without("kind").Without("metadata", "name").Without("metadata", "namespace")
	if len(content.Map("metadata")) == 0 {
		content = content.Without("metadata")
	}
	return func(yield func(object.Path, any) bool) {
		if len(content) > 0 {
			walk(nil, map[string]any(content), shape, yield)
		}
	}
}

func walk(path object.Path, value any, shape *object.Shape, yield func(object.Path, any) bool) bool {
	fields, _ := value.(map[string]any)
	items, _ := value.([]any)
	switch {
	case value == nil:
	case len(fields) > 0:
		for _, key := range slices.Sorted(maps.Keys(fields)) {
			if !walk(path.Child(key), fields[key], shape.Field(key), yield) {
				return false
			}
		}
	case len(items) > 0 && shape != nil && len(shape.Keys) > 0:
		for _, item := range items {
			if item, ok := item.(map[string]any); ok && !walk(path.Child(object.ItemSegment(item, shape.Keys)), item, shape, yield) {
				return false
			}
		}
	default:
		return yield(path, value)
	}
	return true
}

func isEmpty(value any) bool {
	switch value := value.(type) {
	case map[string]any:
		return len(value) == 0
	case []any:
		return len(value) == 0
	}
	return false
}

// member is the path segment of a value in a list that is a set, as managedFields has it.
func member(value any) string {
	if text, ok := value.(string); ok {
		return fmt.Sprintf("=%q", text)
	}
	return fmt.Sprintf("=%v", value)
}

// valueAt is Object.At, and also finds the members of sets.
func valueAt(o object.Object, path object.Path) (any, bool) {
	if !strings.HasPrefix(path.Last(), "=") {
		return o.At(path)
	}
	parent, _ := o.At(path[:len(path)-1])
	set, _ := parent.([]any)
	if i := slices.IndexFunc(set, func(v any) bool { return member(v) == path.Last() }); i >= 0 {
		return set[i], true
	}
	return nil, false
}

// Has reports whether the object has the field, or the member of a set.
func Has(o object.Object, path object.Path) bool {
	_, ok := valueAt(o, path)
	return ok
}

// Put is Object.WithAt, and also adds and removes the members of sets.
func Put(o object.Object, path object.Path, value any) object.Object {
	if !strings.HasPrefix(path.Last(), "=") {
		return o.WithAt(path, value)
	}
	parent, _ := o.At(path[:len(path)-1])
	set, _ := parent.([]any)
	set = slices.DeleteFunc(slices.Clone(set), func(v any) bool { return member(v) == path.Last() })
	if value != nil {
		set = append(set, value)
	}
	return o.WithAt(path[:len(path)-1], set)
}

// remove takes out a field and the parents that it leaves empty, unless fresh
// has them: a probe with `httpGet: {}` is not one without httpGet.
func remove(o object.Object, path object.Path, fresh object.Object) object.Object {
	o = Put(o, path, nil)
	for end := len(path) - 1; end > 0; end-- {
		if parent, _ := o.At(path[:end]); !isEmpty(parent) || Has(fresh, path[:end]) {
			break
		}
		o = o.WithAt(path[:end], nil)
	}
	return o
}

func overlaps(a, b object.Path) bool { return a.HasPrefix(b...) || b.HasPrefix(a...) }
