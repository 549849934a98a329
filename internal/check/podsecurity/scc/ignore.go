package scc

import (
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
)

const podNetworksAnnotation = "k8s.ovn.org/pod-networks"

// ignores reports whether the request passes without a check.
func (s *Set) ignores(req *Request) bool {
	switch req.Subresource {
	case "":
	case "exec", "attach", "binding", "eviction", "log", "portforward", "proxy", "status":
		return true
	default:
		if !s.features.ephemeralContainers {
			return true
		}
	}
	if os := req.Pod.Spec.OS; s.features.skipsWindows && os != nil && os.Name == corev1.Windows {
		return true
	}
	return req.OldPod != nil && equality.Semantic.DeepEqual(s.withoutBookkeeping(req.Pod), s.withoutBookkeeping(req.OldPod))
}

// withoutBookkeeping clears what the garbage collector and the network plugin must
// be able to change on any pod.
func (s *Set) withoutBookkeeping(pod *corev1.Pod) *corev1.Pod {
	bare := *pod
	bare.OwnerReferences, bare.Finalizers, bare.ManagedFields = nil, nil, nil
	bare.SetSelfLink("")
	if _, ok := pod.Annotations[podNetworksAnnotation]; ok && s.features.ignoresPodNetworks {
		bare.Annotations = maps.Clone(pod.Annotations)
		delete(bare.Annotations, podNetworksAnnotation)
	}
	return &bare
}
