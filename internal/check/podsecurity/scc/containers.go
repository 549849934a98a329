package scc

import (
	"iter"

	corev1 "k8s.io/api/core/v1"
)

// AllContainers yields the init, regular and ephemeral containers of a pod, in that order.
// The pointers lead into spec.
func AllContainers(spec *corev1.PodSpec) iter.Seq2[Place, *corev1.Container] {
	return func(yield func(Place, *corev1.Container) bool) {
		for i := range spec.InitContainers {
			if !yield(Place{InitContainers, i}, &spec.InitContainers[i]) {
				return
			}
		}
		for i := range spec.Containers {
			if !yield(Place{Containers, i}, &spec.Containers[i]) {
				return
			}
		}
		for i := range spec.EphemeralContainers {
			if !yield(Place{EphemeralContainers, i}, (*corev1.Container)(&spec.EphemeralContainers[i].EphemeralContainerCommon)) {
				return
			}
		}
	}
}

// visits reports whether the release looks at the container at all.
func (p *provider) visits(place Place) bool {
	return p.features.ephemeralContainers || place.List != EphemeralContainers
}

// valueOf returns what v points to, or the zero value.
func valueOf[T any](v *T) T {
	if v == nil {
		var zero T
		return zero
	}
	return *v
}
