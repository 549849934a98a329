package strategic

import (
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/strategicpatch"

	"github.com/vestige-k8s/vestige/internal/core/object"
)

// Create returns the patch that takes live to modified, and deletes what modified drops of original.
func Create(meta Meta, original, modified, live object.Object) (object.Object, error) {
	var patch object.Object
	set := func(key string, value any) {
		if patch == nil {
			patch = object.Object{}
		}
		patch[key] = value
	}
	for key := range original {
		if _, kept := modified[key]; !kept {
			set(key, nil)
		}
	}
	var hard []string
	for key, wanted := range modified {
		held, isHeld := live[key]
		was, differs := original[key], !isHeld || !object.Equal(wanted, held)
		if isDirective(key) {
			return createByLibrary(meta, original, modified, live)
		}
		if !isHeld && (was == nil || object.Equal(was, wanted)) {
			set(key, wanted)
			continue
		}
		switch wanted := wanted.(type) {
		case map[string]any:
			if !differs && object.Equal(wanted, was) {
				continue
			}
			s := strategyOf(meta.LookupPatchMetadataForStruct, key)
			if !s.plain || live.Map(key) == nil {
				hard = append(hard, key)
				continue
			}
			inner, err := Create(s.inner, original.Map(key), wanted, live.Map(key))
			if err != nil {
				return nil, err
			}
			if len(inner) > 0 {
				set(key, map[string]any(inner))
			}
		case []any:
			s := strategyOf(meta.LookupPatchMetadataForSlice, key)
			if s.plain {
				if differs {
					set(key, wanted)
				}
				continue
			}
			changes, order, ok := s.createForItems(was, wanted, held)
			if !ok {
				hard = append(hard, key)
			}
			if changes != nil {
				set(key, changes)
			}
			if order != nil {
				set(orderPrefix+key, order)
			}
		default:
			if differs {
				set(key, wanted)
			}
		}
	}
	if hard == nil {
		return patch, nil
	}
	rest, err := createByLibrary(meta, only(original, hard), only(modified, hard), only(live, hard))
	maps.Copy(rest, patch)
	return rest, err
}

// createForItems returns the changes to the items of a merged list, and the order that goes with them.
// Both are nil if nothing changes. It leaves to the library a list that is empty, or has a key twice.
func (s strategy) createForItems(original any, modified []any, live any) (changes, order []any, ok bool) {
	was, wanted, held := s.itemsOf(original), s.itemsOf(modified), s.itemsOf(live)
	if was == nil || wanted == nil || held == nil {
		return nil, nil, false
	}
	for _, item := range modified {
		key := s.keyOf(item)
		if held[key] == nil {
			if was[key] != nil {
				return nil, nil, false
			}
			changes = append(changes, item)
			continue
		}
		change, err := Create(s.inner, was[key], wanted[key], held[key])
		if err != nil || s.retainsKeys && (len(change) > 0 || len(held[key]) != len(wanted[key])) {
			return nil, nil, false
		}
		if len(change) > 0 {
			changes = append(changes, map[string]any(change.With(key, s.mergeKey)))
		}
	}
	for _, item := range original.([]any) {
		if key := s.keyOf(item); wanted[key] == nil {
			changes = append(changes, strategicpatch.CreateDeleteDirective(s.mergeKey, key))
		}
	}
	if changes == nil && slices.EqualFunc(modified, live.([]any), func(a, b any) bool { return s.keyOf(a) == s.keyOf(b) }) {
		return nil, nil, true
	}
	for _, item := range modified {
		order = append(order, map[string]any{s.mergeKey: s.keyOf(item)})
	}
	return changes, order, true
}

func createByLibrary(meta Meta, original, modified, live object.Object) (patch object.Object, err error) {
	// The library panics on a merge key that is not comparable.
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
	}()
	patch = object.Object{}
	var text [3][]byte
	for i, side := range [...]object.Object{original, modified, live} {
		if side == nil {
			continue
		}
		if text[i], err = json.Marshal(side); err != nil {
			return patch, err
		}
	}
	data, err := strategicpatch.CreateThreeWayMergePatch(text[0], text[1], text[2], meta, true)
	if err == nil {
		err = json.Unmarshal(data, (*map[string]any)(&patch))
	}
	return patch, err
}
