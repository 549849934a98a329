package audit

import (
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/scenario"
)

// changingKinds returns the custom kinds whose CRD is not the same in every release. A look-ahead checks their objects against the new one.
func changingKinds(s *scenario.Scenario) (map[schema.GroupKind]bool, error) {
	releases, err := s.Installs()
	first, changing := map[schema.GroupKind]object.Object{}, map[schema.GroupKind]bool{}
	for _, release := range releases {
		for _, m := range release.Manifests {
			if !m.Object.ID().IsCRD() {
				continue
			}
			spec := m.Object.Map("spec")
			if kind := (schema.GroupKind{Group: spec.Text("group"), Kind: spec.Text("names", "kind")}); first[kind] == nil {
				first[kind] = spec
			} else if !changing[kind] && !object.Equal(first[kind], spec) {
				changing[kind] = true
			}
		}
	}
	return changing, err
}
