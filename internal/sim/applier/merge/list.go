package merge

import (
	"slices"

	"github.com/vestige-k8s/vestige/internal/core/object"
)

func (r *Rule) mergeList(existing, required []any) (any, bool) {
	if len(existing) == 0 && len(required) == 0 {
		return nil, false
	}
	var merged []any
	switch r.Verb {
	case Sync:
		merged = r.sync(existing, required)
	case Union:
		merged = r.union(existing, required)
	case Prune:
		merged = slices.DeleteFunc(r.keep(existing, required), func(item any) bool { return r.index(required, item) < 0 })
	default:
		merged = r.keep(existing, required)
	}
	if len(merged) == 0 {
		return nil, len(existing) > 0
	}
	return merged, !slices.EqualFunc(existing, merged, object.Equal)
}

// index finds the first item with the key of like.
func (r *Rule) index(list []any, like any) int {
	key := r.Key(AsMap(like))
	return slices.IndexFunc(list, func(item any) bool { return r.Key(AsMap(item)) == key })
}

func (r *Rule) mergeItem(existing, required any) any {
	if r.Item == nil {
		return required
	}
	if merged, changed := r.Item.merge(existing, required); changed {
		return merged
	}
	return existing
}

func (r *Rule) keep(existing, required []any) []any {
	merged := slices.Clone(existing)
	for _, item := range required {
		switch i := r.index(merged, item); {
		case r.Markers && IsMarker(AsMap(item).Text("uid")):
			if i >= 0 {
				merged = slices.Delete(merged, i, i+1)
			}
		case i >= 0:
			merged[i] = r.mergeItem(merged[i], item)
		case r.BuildNew:
			merged = append(merged, r.mergeItem(map[string]any{}, item))
		default:
			merged = append(merged, item)
		}
	}
	return merged
}

func (r *Rule) sync(existing, required []any) []any {
	merged := make([]any, 0, len(required))
	for _, item := range existing {
		if i := r.index(required, item); i >= 0 {
			merged = append(merged, r.mergeItem(item, required[i]))
		}
	}
	for _, item := range required {
		if r.index(merged, item) < 0 {
			merged = append(merged, item)
		}
	}
	return merged
}

func (r *Rule) union(existing, required []any) []any {
	merged := make([]any, 0, len(existing))
	for _, item := range existing {
		if !r.DropRepeats || !object.Contains(merged, item) || !object.Contains(required, item) {
			merged = append(merged, item)
		}
	}
	for _, item := range required {
		if !object.Contains(merged, item) {
			merged = append(merged, item)
		}
	}
	return merged
}
