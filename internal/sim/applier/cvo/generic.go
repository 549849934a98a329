package cvo

import (
	"github.com/vestige-k8s/vestige/internal/core/object"
)

// firstSkippedWrite is the first release that leaves an object of a generic
// kind alone when its body is as required, whatever its metadata.
const firstSkippedWrite Minor = 7

// mergeGeneric updates a kind that the operator has no Go type for.
func (m Minor) mergeGeneric(existing, required object.Object) (object.Object, bool) {
	if m >= firstSkippedWrite && sameBody(existing, required) {
		return existing, false
	}
	merged := existing
	for key, value := range required {
		if inBody(key) && !object.Equal(existing[key], value) {
			merged = merged.WithAt(object.Path{key}, value)
		}
	}
	for _, key := range [...]string{"labels", "annotations", "ownerReferences"} {
		if value := required.Get("metadata", key); !object.Equal(existing.Get("metadata", key), value) {
			merged = merged.WithAt(object.Path{"metadata", key}, value)
		}
	}
	return merged, !object.Same(merged, existing)
}

func inBody(key string) bool {
	return key != "apiVersion" && key != "kind" && key != "metadata" && key != "status"
}

func sameBody(a, b object.Object) bool {
	for key, value := range a {
		if other, ok := b[key]; inBody(key) && (!ok || !object.Equal(value, other)) {
			return false
		}
	}
	for key := range b {
		if _, ok := a[key]; inBody(key) && !ok {
			return false
		}
	}
	return true
}
