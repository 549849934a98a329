package kustomize

import (
	"fmt"

	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/yaml"

	"github.com/vestige-k8s/vestige/internal/core/manifest"
)

// rewrite points a kustomization's remote bases at fetched copies. Left alone, kustomize would run git.
func (f *fileSystem) rewrite(dir, label string, data []byte) ([]byte, error) {
	if err := manifest.Check(label, data); err != nil {
		return nil, err
	}
	var k types.Kustomization
	if err := k.Unmarshal(data); err != nil {
		return nil, fmt.Errorf("%s: %w", label, err)
	}
	k.FixKustomization()
	f.setsSchema = f.setsSchema || len(k.OpenAPI) > 0
	if err := f.localise(dir, &k); err != nil {
		return nil, fmt.Errorf("%s: %w", label, err)
	}
	// This means the same, and spares the user a deprecation warning for every old release.
	if labels := k.CommonLabels; labels != nil { //nolint:staticcheck // Old releases use it.
		k.Labels, k.CommonLabels = append(k.Labels, types.Label{Pairs: labels, IncludeSelectors: true}), nil //nolint:staticcheck // As above.
	}
	// The types have JSON tags only, which this library goes by.
	return yaml.Marshal(&k)
}

func (f *fileSystem) localise(dir string, k *types.Kustomization) error {
	for _, references := range [...][]string{k.Resources, k.Components, k.Generators, k.Transformers, k.Validators} {
		for i, reference := range references {
			local, err := f.localBase(dir, reference)
			if err != nil {
				return err
			}
			references[i] = local
		}
	}
	return nil
}
