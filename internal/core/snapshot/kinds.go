package snapshot

import (
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/vestige-k8s/vestige/internal/core/object"
)

// Kind is a kind that rules read. Of any other, only metadata is kept.
type Kind struct {
	schema.GroupKind
	// Resource is the plural that RBAC and dumps know it by.
	Resource string
	// MetadataOnly means that rules only ask whether such an object exists.
	MetadataOnly bool
	// Optional means that an audit is complete without it, as when only a look-ahead reads it.
	Optional bool
}

// Required reports whether an audit is incomplete without access to the kind. A list of
// Secrets gives their values too, so nobody has to grant that.
func (k Kind) Required() bool {
	return k.Resource != "" && !k.Optional && k.GroupKind != schema.GroupKind{Kind: "Secret"}
}

// Kinds lists the kinds that rules read.
func Kinds() []Kind {
	full := func(group, kind, resource string) Kind {
		return Kind{GroupKind: schema.GroupKind{Group: group, Kind: kind}, Resource: resource}
	}
	named := func(kind, resource string) Kind {
		return Kind{GroupKind: schema.GroupKind{Kind: kind}, Resource: resource, MetadataOnly: true}
	}
	const rbac, admission = "rbac.authorization.k8s.io", "admissionregistration.k8s.io"
	return []Kind{
		named("ConfigMap", "configmaps"),
		full("", "Event", "events"),
		full("", "Namespace", "namespaces"),
		named("PersistentVolumeClaim", "persistentvolumeclaims"),
		full("", "Pod", "pods"),
		full("", "ReplicationController", "replicationcontrollers"),
		named("Secret", "secrets"),
		full("", "ServiceAccount", "serviceaccounts"),
		full("", "Service", "services"),
		full(admission, "MutatingWebhookConfiguration", "mutatingwebhookconfigurations"),
		full(admission, "ValidatingWebhookConfiguration", "validatingwebhookconfigurations"),
		full(object.CRDGroup, object.CRDKind, "customresourcedefinitions"),
		full("apiregistration.k8s.io", "APIService", "apiservices"),
		full("apps", "DaemonSet", "daemonsets"),
		full("apps", "Deployment", "deployments"),
		full("apps", "ReplicaSet", "replicasets"),
		full("apps", "StatefulSet", "statefulsets"),
		full("apps.openshift.io", "DeploymentConfig", "deploymentconfigs"),
		{GroupKind: schema.GroupKind{Group: "autoscaling", Kind: "HorizontalPodAutoscaler"}, Resource: "horizontalpodautoscalers", Optional: true},
		full("batch", "CronJob", "cronjobs"),
		full("batch", "Job", "jobs"),
		{GroupKind: schema.GroupKind{Group: "cloudcredential.openshift.io", Kind: "CredentialsRequest"}, Resource: "credentialsrequests", Optional: true},
		full("config.openshift.io", "ClusterOperator", "clusteroperators"),
		full("config.openshift.io", "ClusterVersion", "clusterversions"),
		full("networking.k8s.io", "NetworkPolicy", "networkpolicies"),
		full("policy", "PodDisruptionBudget", "poddisruptionbudgets"),
		full(rbac, "ClusterRoleBinding", "clusterrolebindings"),
		full(rbac, "ClusterRole", "clusterroles"),
		full(rbac, "RoleBinding", "rolebindings"),
		full(rbac, "Role", "roles"),
		full("security.internal.openshift.io", "RangeAllocation", "rangeallocations"),
		full("security.openshift.io", "SecurityContextConstraints", "securitycontextconstraints"),
	}
}

var kindsByName = sync.OnceValue(func() map[schema.GroupKind]Kind {
	byName := map[schema.GroupKind]Kind{}
	for _, kind := range Kinds() {
		byName[kind.GroupKind] = kind
	}
	return byName
})

// KindOf returns how rules read a kind, and whether they name it at all.
func KindOf(kind schema.GroupKind) (Kind, bool) {
	known, ok := kindsByName()[kind]
	if !ok {
		known = Kind{GroupKind: kind, MetadataOnly: true}
	}
	return known, ok
}
