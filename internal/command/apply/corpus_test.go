package apply_test

import (
	"maps"
	"path/filepath"
	"slices"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/vestige-k8s/vestige/internal/cluster/controlplane"
	"github.com/vestige-k8s/vestige/internal/cluster/kube"
	"github.com/vestige-k8s/vestige/internal/command/apply"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/applier/cvo"
	"github.com/vestige-k8s/vestige/internal/sim/replay"
	"github.com/vestige-k8s/vestige/internal/sim/scenario"
	"github.com/vestige-k8s/vestige/internal/source"
	"github.com/vestige-k8s/vestige/internal/testenv"
	"github.com/vestige-k8s/vestige/internal/testenv/planetest"
)

func TestCorpusClusterLosesItsRunLevels(t *testing.T) {
	const label = "openshift.io/run-level"
	corpus := testenv.Shared(t, "corpus")
	h, err := source.Open(t.Context(), []string{filepath.Join(corpus, "openshift"), filepath.Join(corpus, "openshift-4.11-fc")}, source.Options{Until: "4.11.0-fc.3"})
	if err != nil {
		t.Fatal(err)
	}
	for _, release := range h.Releases {
		release.Manifests = slices.DeleteFunc(release.Manifests, func(m history.Manifest) bool {
			id := m.Object.ID()
			return !id.IsNamespace() && id.Group != "rbac.authorization.k8s.io" && id.Group != "apps"
		})
	}
	engine, err := replay.Open(t.Context(), h, scenario.Options{})
	if err != nil {
		t.Fatal(err)
	}
	route := []string{"4.3", "4.4", "4.5", "4.6", "4.7", "4.8", "4.9", "4.10"}
	operations, err := engine.Scenario().Route(route...)
	if err != nil {
		t.Fatal(err)
	}
	aged, err := engine.Cluster(t.Context(), operations...)
	if err != nil {
		t.Fatal(err)
	}
	fresh, err := engine.Cluster(t.Context(), operations.Last())
	if err != nil {
		t.Fatal(err)
	}
	s, target := siteOn(t, planetest.New(t, controlplane.Options{}), "default"), h.Releases[len(h.Releases)-1]
	s.populate(aged.Objects, fresh.Objects)

	residue := func() (names []string) {
		for id, o := range s.snapshot(slices.Concat(aged.Objects.OfKind("", "Namespace"), fresh.Objects.OfKind("", "Namespace"))) {
			if have := o.Get("metadata", "labels", label); have != nil && have != fresh.Objects[id].Get("metadata", "labels", label) {
				names = append(names, id.Name)
			}
		}
		return names
	}
	if before := residue(); !slices.Contains(before, "openshift-controller-manager") {
		t.Fatalf("the aged cluster has only %v", before)
	}
	options := apply.Options{History: h.Releases, Recreate: true}
	if err := s.roll(s.plane.Config, target, options); err != nil {
		t.Fatal(err)
	}
	if after := residue(); len(after) > 0 {
		t.Errorf("these keep a run level that a fresh install lacks: %v", after)
	}
	for _, item := range s.record().Inventory {
		if fresh.Objects[item.ID] != nil && len(item.Kept) > 0 && !cvo.CreateOnly(fresh.Objects[item.ID]) {
			t.Errorf("%s still differs: %v", item.ID, item.Kept)
		}
	}
}

// populate creates a simulated cluster's objects as the cluster-version operator would have,
// and the namespaces that either cluster uses and that come from outside the corpus.
func (s *site) populate(aged, fresh object.Set) {
	s.t.Helper()
	objects := maps.Clone(aged)
	for _, id := range slices.Concat(aged.IDs(), fresh.IDs()) {
		if namespace := object.NamespaceID(id.Namespace); id.Namespace != "" && objects[namespace] == nil && fresh[namespace] == nil {
			objects[namespace] = object.Object{"apiVersion": "v1", "kind": "Namespace"}.With(id.Namespace, "metadata", "name")
		}
	}
	for _, id := range slices.Concat(objects.OfKind("", "Namespace"), objects.IDs()) {
		resource, err := s.Resource(kube.Target{ID: id})
		if err == nil {
			_, err = s.Create(s.t.Context(), objects[id].With(resource.APIVersion(), "apiVersion"), kube.Write{Manager: cvo.Manager})
		}
		if err != nil && !apierrors.IsAlreadyExists(err) {
			s.t.Fatalf("%s: %v", id, err)
		}
	}
}
