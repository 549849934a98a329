package librarygo

import (
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/applier/merge"
)

const rbacGroup = "rbac.authorization.k8s.io"

// kind is how one apply function updates its objects.
type kind struct {
	fields merge.Fields
	// adjust returns required with what it inherits from existing.
	adjust func(existing, required object.Object) object.Object
	// overlooked reports a change too slight for the function to write, if the metadata is unchanged.
	overlooked func(existing, merged object.Object) bool
	// createsMarkers is set where a new object is sent with its removal markers, which a server refuses.
	createsMarkers bool
	// recreates is set where an immutable change means delete and create.
	recreates bool
}

func (k *kind) merge(existing, required object.Object) (object.Object, bool) {
	if k.adjust != nil {
		required = k.adjust(existing, required)
	}
	merged, changed := k.fields.Merge(existing, required)
	if changed && k.overlooked != nil && object.Same(existing.Map("metadata"), merged.Map("metadata")) && k.overlooked(existing, merged) {
		return existing, false
	}
	return merged, changed
}

// kindOf falls back on the function for unstructured objects, which is under the zero key.
func kindOf(id object.ID) *kind {
	if k := kinds()[schema.GroupKind{Group: id.Group, Kind: id.Kind}]; k != nil {
		return k
	}
	return kinds()[schema.GroupKind{}]
}

var kinds = sync.OnceValue(func() map[schema.GroupKind]*kind {
	replace := merge.Rule{Verb: merge.Replace}
	metadata := merge.Fields{}.With(merge.Rule{Verb: merge.Inline, Fields: merge.Fields{}.
		With(merge.Rule{Verb: merge.AddKeys, Markers: true}, "labels", "annotations").
		With(merge.Rule{Verb: merge.Keep, Key: ownerKey, Markers: true}, "ownerReferences"),
	}, "metadata")
	spec := metadata.With(replace, "spec")

	table := map[schema.GroupKind]*kind{{}: {fields: spec, createsMarkers: true}}
	add := func(group, names string, k kind) {
		for name := range strings.FieldsSeq(names) {
			table[schema.GroupKind{Group: group, Kind: name}] = &k
		}
	}
	add("", "Namespace ServiceAccount Pod", kind{fields: metadata})
	add("", "ConfigMap", kind{fields: metadata.With(replace, "data", "binaryData"), adjust: inheritTrustedBundle, overlooked: onlyServiceCADiffers})
	add("", "Secret", kind{fields: metadata.With(replace, "data").
		With(merge.Rule{Verb: merge.AddKeys, When: isToken, Neutral: ""}, "data").
		With(merge.Rule{Verb: merge.Replace, Default: "Opaque"}, "type")})
	add("", "Service", kind{fields: spec})
	add("apps", "Deployment DaemonSet", kind{fields: spec, createsMarkers: true})
	add(rbacGroup, "Role", kind{fields: metadata.With(replace, "rules")})
	add(rbacGroup, "ClusterRole", kind{fields: metadata.With(replace, "rules", "aggregationRule").With(merge.Rule{When: aggregates}, "rules")})
	add(rbacGroup, "RoleBinding ClusterRoleBinding", kind{
		fields:     metadata.With(replace, "subjects", "roleRef"),
		adjust:     func(_, required object.Object) object.Object { return withRBACGroups(required) },
		overlooked: func(existing, merged object.Object) bool { return object.Equal(withRBACGroups(existing), merged) },
	})
	add("policy", "PodDisruptionBudget", kind{fields: spec})
	add("networking.k8s.io", "NetworkPolicy", kind{fields: spec})
	add("admissionregistration.k8s.io", "ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding", kind{fields: spec})
	add("admissionregistration.k8s.io", "ValidatingWebhookConfiguration MutatingWebhookConfiguration",
		kind{fields: metadata.With(merge.Rule{Verb: merge.Replace, Fill: inheritWebhookBundles}, "webhooks")})
	add(object.CRDGroup, object.CRDKind, kind{fields: metadata.With(merge.Rule{Verb: merge.Replace, Fill: crdDefaults}, "spec")})
	add("apiregistration.k8s.io", "APIService", kind{fields: spec, overlooked: sameAPIServiceRouting})
	add("storage.k8s.io", "StorageClass", kind{
		fields: metadata.With(replace, "provisioner", "parameters", "reclaimPolicy", "mountOptions",
			"allowVolumeExpansion", "volumeBindingMode", "allowedTopologies"),
		adjust: existingWins(defaultClassPath()), recreates: true,
	})
	add("storage.k8s.io", "CSIDriver", kind{fields: spec, adjust: existingWins(volumeProfilePath()), recreates: true})
	add("snapshot.storage.k8s.io", "VolumeSnapshotClass",
		kind{fields: merge.Fields{}.With(replace, "driver", "deletionPolicy", "parameters"), createsMarkers: true})
	return table
})

func ownerKey(owner object.Object) string {
	return owner.GVK().Group + "/" + owner.Kind() + "/" + owner.Text("name")
}

func aggregates(_, required object.Object) bool { return required["aggregationRule"] != nil }

func isToken(_, required object.Object) bool {
	return required["type"] == "kubernetes.io/service-account-token"
}
