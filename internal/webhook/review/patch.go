package review

import (
	"maps"
	"slices"

	"github.com/go-openapi/jsonpointer"
	"gomodules.xyz/jsonpatch/v2"
)

const annotationsPath = "/metadata/annotations"

// PatchAnnotations returns the operations that turn an object's annotations from before into after.
func PatchAnnotations(before, after map[string]string) []jsonpatch.Operation {
	if len(before) == 0 {
		if len(after) == 0 {
			return nil
		}
		return []jsonpatch.Operation{jsonpatch.NewOperation("add", annotationsPath, after)}
	}
	var ops []jsonpatch.Operation
	for _, key := range slices.Sorted(maps.Keys(after)) {
		if old, had := before[key]; !had || old != after[key] {
			ops = append(ops, jsonpatch.NewOperation("add", annotationPath(key), after[key]))
		}
	}
	for _, key := range slices.Sorted(maps.Keys(before)) {
		if _, kept := after[key]; !kept {
			ops = append(ops, jsonpatch.NewOperation("remove", annotationPath(key), nil))
		}
	}
	return ops
}

func annotationPath(key string) string {
	return annotationsPath + "/" + jsonpointer.Escape(key)
}
