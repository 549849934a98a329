package merge

import (
	"strings"

	"github.com/vestige-k8s/vestige/internal/core/object"
)

// Merge returns existing with the rules applied, and whether that changed it.
func (f Fields) Merge(existing, required object.Object) (object.Object, bool) {
	out := object.Draft{Map: existing}
	for i := range f {
		name := f[i].name
		if rule := f[i].rule(existing, required); rule != nil {
			if value, changed := rule.merge(existing[name], required[name]); changed {
				out.Put(name, value)
			}
		}
	}
	return out.Map, out.Changed
}

// merge returns the field's new value, nil to remove it, if it changes.
func (r *Rule) merge(existing, required any) (any, bool) {
	required = r.prepare(existing, required)
	switch r.Verb {
	case Replace:
		return required, !r.same(existing, required)
	case IfGiven:
		return required, required != nil && required != "" && !r.same(existing, required)
	case AddKeys:
		return r.addKeys(AsMap(existing), AsMap(required))
	case Keep, Prune, Sync, Union:
		return r.mergeList(AsList(existing), AsList(required))
	case Inline:
		merged, changed := r.Fields.Merge(AsMap(existing), AsMap(required))
		return map[string]any(merged), changed
	case Descend:
		return r.descend(AsMap(existing), AsMap(required))
	}
	return nil, false
}

func (r *Rule) prepare(existing, required any) any {
	if r.Plain && isZero(required) {
		required = nil
	}
	if r.Default != nil && (required == nil || required == "") {
		required = r.Default
	}
	if r.Fill != nil && required != nil {
		required = r.Fill(existing, required)
	}
	return required
}

// same compares as Go's typed values would, where an empty list or text is none.
func (r *Rule) same(existing, required any) bool {
	return r.isNone(existing) && r.isNone(required) || object.Equal(existing, required)
}

func (r *Rule) isNone(v any) bool {
	list, isList := v.([]any)
	return v == nil || v == "" || isList && len(list) == 0 || r.Plain && isZero(v)
}

func isZero(v any) bool { return v == false || v == int64(0) || v == float64(0) }

func (r *Rule) addKeys(existing, required object.Object) (any, bool) {
	out := object.Draft{Map: existing}
	for key, value := range required {
		if r.Markers && IsMarker(key) {
			continue
		}
		if value == nil {
			value = ""
		}
		if !object.Equal(existing[key], value) {
			out.Put(key, value)
		}
	}
	if r.Markers {
		for key := range required {
			if target := strings.TrimRight(key, "-"); target != key && out.Map[target] != nil {
				out.Put(target, nil)
			}
		}
	}
	return out.Map, out.Changed
}

// IsMarker reports whether a key asks library-go to remove the key without its trailing hyphens.
func IsMarker(key string) bool { return strings.HasSuffix(key, "-") }

func (r *Rule) descend(existing, required object.Object) (any, bool) {
	switch {
	case required == nil:
		return nil, existing != nil && (r.Absent == Removed || r.Absent == RemovedUnlessEmpty && len(existing) > 0)
	case existing == nil:
		return map[string]any(required), true
	}
	merged, changed := r.Fields.Merge(existing, required)
	return map[string]any(merged), changed
}

// AsMap returns v if it is a map, else nil.
func AsMap(v any) object.Object {
	m, _ := v.(map[string]any)
	return m
}

// AsList returns v if it is a list, else nil.
func AsList(v any) []any {
	list, _ := v.([]any)
	return list
}
