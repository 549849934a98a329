// Package kubeapi knows which built-in APIs each version of Kubernetes serves by default.
package kubeapi

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"
)

// Default is the version assumed where the user names none: the one that the
// in-memory server is tested against.
const Default = "1.34.0"

// Minor returns 34 for "1.34", "v1.34.3" or "v1.34.3-gke.1".
func Minor(kubeVersion string) (int, error) {
	v, err := version.ParseGeneric(kubeVersion)
	if err != nil || v.Major() != 1 {
		return 0, fmt.Errorf("%q is not a Kubernetes version; write it like 1.29 or v1.29.4", kubeVersion)
	}
	return int(v.Minor()), nil
}

// Served lists, sorted, each "group/version" and "group/version/Kind" that Kubernetes 1.minor serves.
func Served(minor int) []string {
	var served []string
	for _, a := range apis {
		if minor < a.since || a.removed != 0 && minor >= a.removed {
			continue
		}
		served = append(served, a.apiVersion)
		for kind := range strings.FieldsSeq(a.kinds) {
			served = append(served, a.apiVersion+"/"+kind)
		}
	}
	slices.Sort(served)
	return slices.Compact(served)
}

// RemovedIn returns the first minor version that no longer serves a kind at that
// API version; 0 if it is still served, or is not built in.
func RemovedIn(apiVersion, kind string) int {
	for _, a := range apis {
		if a.apiVersion == apiVersion && slices.Contains(strings.Fields(a.kinds), kind) {
			return a.removed
		}
	}
	return 0
}

// IsRemoved reports whether Kubernetes 1.minor has stopped serving a kind at that API version.
func IsRemoved(apiVersion, kind string, minor int) bool {
	removedIn := RemovedIn(apiVersion, kind)
	return removedIn != 0 && minor >= removedIn
}

// api is a set of kinds that came and went together, by minor version.
type api struct {
	apiVersion     string
	since, removed int
	kinds          string
}

const (
	rbacKinds    = "ClusterRole ClusterRoleBinding Role RoleBinding"
	webhookKinds = "MutatingWebhookConfiguration ValidatingWebhookConfiguration"
	reviewKinds  = "LocalSubjectAccessReview SelfSubjectAccessReview SelfSubjectRulesReview SubjectAccessReview"
	flowKinds    = "FlowSchema PriorityLevelConfiguration"
)

// apis leaves out alpha APIs, and the beta APIs that are off unless enabled.
var apis = [...]api{
	{"v1", 0, 0, "Binding ComponentStatus ConfigMap Endpoints Event LimitRange Namespace Node PersistentVolume " +
		"PersistentVolumeClaim Pod PodTemplate ReplicationController ResourceQuota Secret Service ServiceAccount"},
	{"admissionregistration.k8s.io/v1beta1", 9, 22, webhookKinds},
	{"admissionregistration.k8s.io/v1", 16, 0, webhookKinds},
	{"admissionregistration.k8s.io/v1", 30, 0, "ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding"},
	{"admissionregistration.k8s.io/v1", 36, 0, "MutatingAdmissionPolicy MutatingAdmissionPolicyBinding"},
	{"apiextensions.k8s.io/v1beta1", 7, 22, "CustomResourceDefinition"},
	{"apiextensions.k8s.io/v1", 16, 0, "CustomResourceDefinition"},
	{"apiregistration.k8s.io/v1beta1", 7, 22, "APIService"},
	{"apiregistration.k8s.io/v1", 10, 0, "APIService"},
	{"apps/v1beta1", 5, 16, "ControllerRevision Deployment StatefulSet"},
	{"apps/v1beta2", 8, 16, "ControllerRevision DaemonSet Deployment ReplicaSet StatefulSet"},
	{"apps/v1", 9, 0, "ControllerRevision DaemonSet Deployment ReplicaSet StatefulSet"},
	{"authentication.k8s.io/v1beta1", 4, 22, "TokenReview"},
	{"authentication.k8s.io/v1", 6, 0, "TokenReview"},
	{"authentication.k8s.io/v1", 28, 0, "SelfSubjectReview"},
	{"authorization.k8s.io/v1beta1", 2, 22, reviewKinds},
	{"authorization.k8s.io/v1", 6, 0, reviewKinds},
	{"autoscaling/v1", 2, 0, "HorizontalPodAutoscaler"},
	{"autoscaling/v2beta1", 8, 25, "HorizontalPodAutoscaler"},
	{"autoscaling/v2beta2", 12, 26, "HorizontalPodAutoscaler"},
	{"autoscaling/v2", 23, 0, "HorizontalPodAutoscaler"},
	{"batch/v1", 2, 0, "Job"},
	{"batch/v1beta1", 8, 25, "CronJob"},
	{"batch/v1", 21, 0, "CronJob"},
	{"certificates.k8s.io/v1beta1", 6, 22, "CertificateSigningRequest"},
	{"certificates.k8s.io/v1", 19, 0, "CertificateSigningRequest"},
	{"coordination.k8s.io/v1beta1", 12, 22, "Lease"},
	{"coordination.k8s.io/v1", 14, 0, "Lease"},
	{"discovery.k8s.io/v1beta1", 17, 25, "EndpointSlice"},
	{"discovery.k8s.io/v1", 21, 0, "EndpointSlice"},
	{"events.k8s.io/v1beta1", 8, 25, "Event"},
	{"events.k8s.io/v1", 19, 0, "Event"},
	{"extensions/v1beta1", 1, 16, "DaemonSet Deployment NetworkPolicy PodSecurityPolicy ReplicaSet"},
	{"extensions/v1beta1", 1, 22, "Ingress"},
	{"flowcontrol.apiserver.k8s.io/v1beta1", 20, 26, flowKinds},
	{"flowcontrol.apiserver.k8s.io/v1beta2", 23, 29, flowKinds},
	{"flowcontrol.apiserver.k8s.io/v1beta3", 26, 32, flowKinds},
	{"flowcontrol.apiserver.k8s.io/v1", 29, 0, flowKinds},
	{"networking.k8s.io/v1", 7, 0, "NetworkPolicy"},
	{"networking.k8s.io/v1beta1", 14, 22, "Ingress"},
	{"networking.k8s.io/v1beta1", 18, 22, "IngressClass"},
	{"networking.k8s.io/v1", 19, 0, "Ingress IngressClass"},
	{"networking.k8s.io/v1", 33, 0, "IPAddress ServiceCIDR"},
	{"node.k8s.io/v1beta1", 14, 25, "RuntimeClass"},
	{"node.k8s.io/v1", 20, 0, "RuntimeClass"},
	{"policy/v1beta1", 5, 25, "PodDisruptionBudget"},
	{"policy/v1beta1", 10, 25, "PodSecurityPolicy"},
	{"policy/v1", 21, 0, "PodDisruptionBudget"},
	{"rbac.authorization.k8s.io/v1beta1", 6, 22, rbacKinds},
	{"rbac.authorization.k8s.io/v1", 8, 0, rbacKinds},
	{"resource.k8s.io/v1", 34, 0, "DeviceClass ResourceClaim ResourceClaimTemplate ResourceSlice"},
	{"scheduling.k8s.io/v1beta1", 11, 22, "PriorityClass"},
	{"scheduling.k8s.io/v1", 14, 0, "PriorityClass"},
	{"storage.k8s.io/v1beta1", 4, 22, "StorageClass"},
	{"storage.k8s.io/v1beta1", 10, 22, "VolumeAttachment"},
	{"storage.k8s.io/v1beta1", 14, 22, "CSIDriver CSINode"},
	{"storage.k8s.io/v1beta1", 21, 27, "CSIStorageCapacity"},
	{"storage.k8s.io/v1", 6, 0, "StorageClass"},
	{"storage.k8s.io/v1", 13, 0, "VolumeAttachment"},
	{"storage.k8s.io/v1", 17, 0, "CSINode"},
	{"storage.k8s.io/v1", 18, 0, "CSIDriver"},
	{"storage.k8s.io/v1", 24, 0, "CSIStorageCapacity"},
	{"storage.k8s.io/v1", 34, 0, "VolumeAttributesClass"},
}
