package snapshot

import (
	"encoding/json"
	"slices"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity/workload"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/ownership"
)

// IsApplication reports whether an object is an Argo CD Application.
func IsApplication(id object.ID) bool { return id.Is("argoproj.io", "Application") }

// IsKustomization reports whether an object is a Flux Kustomization.
func IsKustomization(id object.ID) bool { return id.Is("kustomize.toolkit.fluxcd.io", "Kustomization") }

// isOwnRecord reports an object that is kept whole because it holds the only record of what was applied.
func isOwnRecord(o object.Object) bool {
	id := o.ID()
	if _, synced := ownership.SyncMark(o); synced {
		// A Secret's last-applied annotation is never kept, and CRDs are large.
		return !id.IsSecret() && !id.IsCRD()
	}
	entries := ownership.Entries(o)
	return IsApplication(id) || IsKustomization(id) || (workload.IsKind(id) || id.Is("", "Service")) && KeepsManagers(o) &&
		slices.ContainsFunc(entries, func(e ownership.Entry) bool { return e.Retired(entries) })
}

// lastAppliedVersion returns the apiVersion in the last-applied annotation, or "".
func lastAppliedVersion(o object.Object) string {
	var applied struct{ APIVersion, Kind string }
	text := o.Annotation(object.LastApplied)
	// Controllers copy the annotation to objects of other kinds.
	if text == "" || json.Unmarshal([]byte(text), &applied) != nil || applied.Kind != o.Kind() {
		return ""
	}
	return applied.APIVersion
}
