package verify

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver/builtin"
)

// defineForeignKinds gives a CRD without a schema to each custom kind that the
// route uses and does not define, such as another operator's.
func (r *run) defineForeignKinds() error {
	versions, namespaced := map[schema.GroupKind][]string{}, map[schema.GroupKind]bool{}
	for _, op := range r.operations {
		for _, id := range r.ids {
			for _, m := range r.engine.Shipped(op)[id] {
				gvk := m.Object.GVK()
				if _, defined := r.scopes.CRD(id); !defined && builtin.Lookup(gvk) == nil && strings.Contains(gvk.Group, ".") {
					versions[gvk.GroupKind()] = append(versions[gvk.GroupKind()], gvk.Version)
					namespaced[gvk.GroupKind()] = id.Namespace != ""
				}
			}
		}
	}
	for _, kind := range slices.SortedFunc(maps.Keys(versions), func(a, b schema.GroupKind) int { return strings.Compare(a.String(), b.String()) }) {
		slices.Sort(versions[kind])
		crd := schemalessCRD(kind, slices.Compact(versions[kind]), namespaced[kind])
		if _, err := r.cluster.api.Do(apiserver.Request{Verb: apiserver.Create, ID: crd.ID(), APIVersion: crd.APIVersion(), Body: crd}); err != nil {
			return fmt.Errorf("defining the kind %s: %w", kind, err)
		}
	}
	return nil
}

func schemalessCRD(kind schema.GroupKind, versions []string, namespaced bool) object.Object {
	resource, _ := meta.UnsafeGuessKindToResource(kind.WithVersion(""))
	scope := "Cluster"
	if namespaced {
		scope = "Namespaced"
	}
	served := make([]any, len(versions))
	for i, version := range versions {
		served[i] = map[string]any{
			"name": version, "served": true, "storage": i == 0,
			"schema": map[string]any{"openAPIV3Schema": map[string]any{"type": "object", "x-kubernetes-preserve-unknown-fields": true}},
		}
	}
	return object.Object{
		"apiVersion": object.CRDGroup + "/v1", "kind": object.CRDKind,
		"metadata": map[string]any{
			"name": resource.GroupResource().String(),
			// Groups under k8s.io need this.
			"annotations": map[string]any{"api-approved.kubernetes.io": "unapproved, a stand-in"},
		},
		"spec": map[string]any{
			"group": kind.Group, "scope": scope, "versions": served,
			"names": map[string]any{"kind": kind.Kind, "plural": resource.Resource},
		},
	}
}
