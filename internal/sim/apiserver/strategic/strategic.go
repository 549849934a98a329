// Package strategic makes and applies strategic merge patches as Kubernetes' library does. That library works
// on text and on copies, so its cost follows the size of an object. This package does the plain parts itself,
// sharing what does not change, and gives the library only the fields that need it.
package strategic

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/strategicpatch"

	"github.com/vestige-k8s/vestige/internal/core/object"
)

// Meta says how a patch treats the fields of one map.
type Meta = strategicpatch.LookupPatchMeta

const orderPrefix = "$setElementOrder/"

// strategy is how a patch treats one field.
type strategy struct {
	inner Meta
	// mergeKey identifies the items of a list.
	mergeKey string
	// plain means that a map is merged key by key, or that a list is replaced.
	plain, retainsKeys bool
}

func strategyOf(lookup func(string) (Meta, strategicpatch.PatchMeta, error), key string) strategy {
	inner, meta, err := lookup(key)
	if err != nil {
		return strategy{}
	}
	names := meta.GetPatchStrategies()
	s := strategy{inner: inner, plain: strings.Join(names, "") == "", retainsKeys: slices.Contains(names, "retainKeys")}
	if slices.Contains(names, "merge") {
		s.mergeKey = meta.GetPatchMergeKey()
	}
	return s
}

// itemsOf returns the items of a merged list by key; nil unless it has some, and each is a map with a key of its own.
func (s strategy) itemsOf(list any) map[any]object.Object {
	items, _ := list.([]any)
	byKey := make(map[any]object.Object, len(items))
	for _, v := range items {
		item, _ := v.(map[string]any)
		switch key := item[s.mergeKey]; key.(type) {
		case string, int64:
			byKey[key] = item
		}
	}
	if len(byKey) != len(items) || len(items) == 0 {
		return nil
	}
	return byKey
}

func (s strategy) keyOf(item any) any { return item.(map[string]any)[s.mergeKey] }

func isDirective(key string) bool { return strings.HasPrefix(key, "$") }

// only returns those of the keys that o has.
func only(o object.Object, keys []string) map[string]any {
	part := make(map[string]any, len(keys))
	for _, key := range keys {
		if v, ok := o[key]; ok {
			part[key] = v
		}
	}
	return part
}
