package strategic

import (
	"errors"
	"maps"
	"strings"

	"k8s.io/apimachinery/pkg/util/strategicpatch"

	"github.com/vestige-k8s/vestige/internal/core/object"
)

// ErrMalformed is a patch that the library cannot make sense of.
var ErrMalformed = errors.New("malformed strategic merge patch")

// Apply returns live with a patch applied. Neither is changed.
func Apply(meta Meta, live, patch object.Object) (object.Object, error) {
	out := make(object.Object, len(live)+len(patch))
	maps.Copy(out, live)
	var hard []string
	for key, change := range patch {
		if list, isOrder := strings.CutPrefix(key, orderPrefix); isOrder && patch.List(list) != nil {
			continue
		}
		if isDirective(key) {
			return applyByLibrary(meta, live, patch)
		}
		switch change := change.(type) {
		case nil:
			delete(out, key)
		case map[string]any:
			s := strategyOf(meta.LookupPatchMetadataForStruct, key)
			if !s.plain || live.Map(key) == nil {
				hard = append(hard, key)
				continue
			}
			inner, err := Apply(s.inner, live.Map(key), change)
			if err != nil {
				return nil, err
			}
			out[key] = map[string]any(inner)
		case []any:
			s := strategyOf(meta.LookupPatchMetadataForSlice, key)
			if order, ordered := patch[orderPrefix+key]; s.plain && !ordered && live.List(key) != nil {
				out[key] = change
			} else if items, ok := s.applyToItems(live[key], change, order); ok {
				out[key] = items
			} else {
				hard = append(hard, key, orderPrefix+key)
			}
		default:
			out[key] = change
		}
	}
	if hard == nil {
		return out, nil
	}
	rest, err := applyByLibrary(meta, only(live, hard), only(patch, hard))
	for _, key := range hard {
		delete(out, key)
	}
	maps.Copy(out, rest)
	return out, err
}

// applyToItems changes the items of a merged list. It leaves to the library the placing of items that the order does not name.
func (s strategy) applyToItems(live any, changes []any, order any) ([]any, bool) {
	held, changed := s.itemsOf(live), s.itemsOf(changes)
	if held == nil || changed == nil || s.itemsOf(order) == nil {
		return nil, false
	}
	var items []any
	for _, place := range order.([]any) {
		key := s.keyOf(place)
		item, change := held[key], changed[key]
		delete(held, key)
		if change != nil {
			if s.keyOf(changes[0]) != key || change["$patch"] != nil {
				return nil, false
			}
			changes = changes[1:]
			var err error
			if item == nil {
				item = change
			} else if item, err = Apply(s.inner, item, change); err != nil {
				return nil, false
			}
		}
		if item == nil {
			return nil, false
		}
		items = append(items, map[string]any(item))
	}
	for _, change := range changes {
		key := s.keyOf(change)
		if changed[key]["$patch"] != "delete" {
			return nil, false
		}
		delete(held, key)
	}
	return items, len(held) == 0
}

func applyByLibrary(meta Meta, live, patch object.Object) (patched object.Object, err error) {
	defer func() {
		if recover() != nil {
			patched, err = nil, ErrMalformed
		}
	}()
	// The library merges in place.
	merged, err := strategicpatch.StrategicMergeMapPatchUsingLookupPatchMeta(strategicpatch.JSONMap(live.DeepCopy()), strategicpatch.JSONMap(patch.DeepCopy()), meta)
	return object.Object(merged), err
}
