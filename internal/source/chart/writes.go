package chart

import (
	"text/template"

	"helm.sh/helm/v4/pkg/chart/common"

	"github.com/vestige-k8s/vestige/internal/core/object"
)

// writeWatch notes whether a template may have changed a map that later files read. Most change only maps of their own.
type writeWatch struct {
	scopes []scope
	// shared holds every map within the scopes, once a write has asked.
	shared  map[object.Ref]bool
	written bool
}

// take reports whether there was such a write since the last call.
func (w *writeWatch) take() bool {
	written := w.written
	if written {
		w.shared, w.written = nil, false
	}
	return written
}

// funcs returns the functions that change a map in place.
func (w *writeWatch) funcs() template.FuncMap {
	type dict = map[string]any
	original := sprigFuncs()
	funcs := template.FuncMap{
		"set":   func(d dict, key string, v any) dict { w.note(object.Object(d).Ref()); d[key] = v; return d },
		"unset": func(d dict, key string) dict { w.note(object.Object(d).Ref()); delete(d, key); return d },
	}
	for _, name := range [...]string{"merge", "mergeOverwrite"} {
		funcs[name] = func(into dict, from ...dict) any {
			w.noteMerge(into, from)
			return original[name].(func(dict, ...dict) any)(into, from...)
		}
	}
	for _, name := range [...]string{"mustMerge", "mustMergeOverwrite"} {
		funcs[name] = func(into dict, from ...dict) (any, error) {
			w.noteMerge(into, from)
			return original[name].(func(dict, ...dict) (any, error))(into, from...)
		}
	}
	return funcs
}

func (w *writeWatch) note(m object.Ref) {
	if w.shared == nil {
		w.shared = map[object.Ref]bool{}
		for _, s := range w.scopes {
			addMaps(w.shared, s)
		}
	}
	w.written = w.written || w.shared[m]
}

// noteMerge counts all sources but the last, as a merge takes over their maps and merges the next source into those.
func (w *writeWatch) noteMerge(into map[string]any, from []map[string]any) {
	if w.written {
		return
	}
	changed := map[object.Ref]bool{}
	addMaps(changed, into)
	for _, source := range from[:max(len(from)-1, 0)] {
		addMaps(changed, source)
	}
	for m := range changed {
		w.note(m)
	}
}

func addMaps(found map[object.Ref]bool, v any) {
	switch v := v.(type) {
	case common.Values:
		addMaps(found, map[string]any(v))
	case map[string]any:
		if ref := object.Object(v).Ref(); !found[ref] {
			found[ref] = true
			for _, child := range v {
				addMaps(found, child)
			}
		}
	case []any:
		for _, item := range v {
			addMaps(found, item)
		}
	}
}
