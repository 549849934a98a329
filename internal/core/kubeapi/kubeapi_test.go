package kubeapi

import (
	"slices"
	"testing"

	"k8s.io/client-go/kubernetes/scheme"
)

func TestMinor(t *testing.T) {
	for text, want := range map[string]int{"1.29": 29, "v1.34.3": 34, "v1.30.2-gke.1": 30, "4.12": 0, "29": 0, "": 0} {
		if got, err := Minor(text); got != want || (err != nil) != (want == 0) {
			t.Errorf("%q: got %d, %v", text, got, err)
		}
	}
}

func TestRemovalsAgreeWithTheAPITypes(t *testing.T) {
	compared := 0
	for gvk := range scheme.Scheme.AllKnownTypes() {
		typed, _ := scheme.Scheme.New(gvk)
		lifecycle, declares := typed.(interface{ APILifecycleRemoved() (major, minor int) })
		apiVersion := gvk.GroupVersion().String()
		got := RemovedIn(apiVersion, gvk.Kind)
		if !declares || got == 0 {
			continue
		}
		compared++
		name := apiVersion + "/" + gvk.Kind
		if _, want := lifecycle.APILifecycleRemoved(); got != want || slices.Contains(Served(want), name) || !slices.Contains(Served(want-1), name) {
			t.Errorf("%s is removed in 1.%d, not 1.%d", name, want, got)
		}
	}
	if compared < 30 {
		t.Errorf("only %d kinds were compared", compared)
	}
}
