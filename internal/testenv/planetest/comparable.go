package planetest

import (
	"slices"

	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver"
)

// Comparable returns a real object's content without what the server in memory
// leaves out: UIDs, the finalizers and Pod priority that admission adds, and the
// addresses and ports that are absent from model, the same object in memory.
func Comparable(actual, model object.Object) object.Object {
	if actual == nil {
		return nil
	}
	o := apiserver.WithoutAllocated(actual, model).Content().WithoutJobUID()
	switch id := o.ID(); {
	case id.Is("", "PersistentVolumeClaim"), id.Is("", "PersistentVolume"):
		o = o.With(slices.DeleteFunc(slices.Clone(o.List("metadata", "finalizers")), func(v any) bool {
			return v == "kubernetes.io/pvc-protection" || v == "kubernetes.io/pv-protection"
		}), "metadata", "finalizers")
	case id.Is("", "Pod"):
		for _, field := range [...]string{"priority", "preemptionPolicy"} {
			if model.Get("spec", field) == nil {
				o = o.Without("spec", field)
			}
		}
	}
	return o
}
