package kustomize

import (
	"encoding/json"
	"errors"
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
	if err := k.Unmarshal(withModernPatches(data)); err != nil {
		if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
			return nil, fmt.Errorf("%s: %s cannot be a %s", label, wrong.Field, wrong.Value)
		}
		return nil, fmt.Errorf("%s: %w", label, err)
	}
	k.FixKustomization()
	f.setsSchema = f.setsSchema || len(k.OpenAPI) > 0
	if err := f.localise(dir, &k); err != nil {
		return nil, fmt.Errorf("%s: %w", label, err)
	}
	// The types have JSON tags only, which this library goes by.
	return yaml.Marshal(&k)
}

// withModernPatches reads bare file names under patches as kustomize 3 did: as strategic merge patches.
func withModernPatches(data []byte) []byte {
	var old struct{ Patches, PatchesStrategicMerge []string }
	var fields map[string]any
	if yaml.Unmarshal(data, &old) != nil || len(old.Patches) == 0 || yaml.Unmarshal(data, &fields) != nil {
		return data
	}
	delete(fields, "patches")
	fields["patchesStrategicMerge"] = append(old.PatchesStrategicMerge, old.Patches...)
	modern, err := yaml.Marshal(fields)
	if err != nil {
		return data
	}
	return modern
}

func (f *fileSystem) localise(dir string, k *types.Kustomization) error {
	f.schemas.list(dir, k.Resources)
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
