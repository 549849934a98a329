package kustomize

import (
	"bytes"
	"fmt"
	"maps"
	"slices"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/yaml"

	"github.com/vestige-k8s/vestige/internal/manifest"
)

// rewrite points a kustomization's URLs at fetched copies. Left alone, kustomize would
// run git and download by itself, past the cache, the time-outs and --offline.
func (f *fileSystem) rewrite(dir, label string, data []byte) ([]byte, error) {
	if err := manifest.Check(label, data); err != nil {
		return nil, err
	}
	var k types.Kustomization
	if err := k.Unmarshal(data); err != nil {
		return nil, fmt.Errorf("%s: %w", label, err)
	}
	k.FixKustomization()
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

func (f *fileSystem) localise(dir string, k *types.Kustomization) (err error) {
	for _, field := range pointers(k.Generators, k.Transformers, k.Validators) {
		inline, err := f.rewriteConfigs([]byte(*field))
		if err != nil {
			return err
		}
		*field = string(inline)
	}
	for _, field := range pointers(k.Resources, k.Components, k.Generators, k.Transformers, k.Validators) {
		if *field, err = f.localBase(dir, *field); err != nil {
			return err
		}
	}
	for _, field := range fileFields(k) {
		if *field, err = f.localFile(*field); err != nil {
			return err
		}
	}
	if len(k.OpenAPI) > 0 {
		f.setsSchema = true
		if schema, ok := k.OpenAPI["path"]; ok {
			k.OpenAPI["path"], err = f.localFile(schema)
		}
	}
	return err
}

func pointers(lists ...[]string) []*string {
	var fields []*string
	for _, list := range lists {
		for i := range list {
			fields = append(fields, &list[i])
		}
	}
	return fields
}

// fileFields returns the fields of a kustomization that name a file, and never a folder.
func fileFields(k *types.Kustomization) []*string {
	fields := pointers(k.Crds, k.Configurations)
	for _, generator := range k.ConfigMapGenerator {
		fields = append(fields, pointers(generator.FileSources, generator.EnvSources)...)
	}
	for _, generator := range k.SecretGenerator {
		fields = append(fields, pointers(generator.FileSources, generator.EnvSources)...)
	}
	for _, patches := range [][]types.Patch{k.Patches, k.PatchesJson6902} { //nolint:staticcheck // Old releases use it.
		for i := range patches {
			fields = append(fields, &patches[i].Path)
		}
	}
	for i := range k.PatchesStrategicMerge { //nolint:staticcheck // Old releases use it.
		fields = append(fields, (*string)(&k.PatchesStrategicMerge[i])) //nolint:staticcheck // As above.
	}
	for i := range k.Replacements {
		fields = append(fields, &k.Replacements[i].Path)
	}
	return fields
}

// rewriteConfigs does for the configuration of built-in generators and transformers what rewrite does
// for a kustomization. Any other text comes back as it is.
func (f *fileSystem) rewriteConfigs(data []byte) ([]byte, error) {
	if !bytes.Contains(data, []byte(konfig.BuiltinPluginApiVersion)) {
		return data, nil
	}
	roots, _ := manifest.Documents("", data) // Kustomize reports what does not parse.
	var text []byte
	configs := configRewriter{files: f}
	for _, root := range roots {
		document, _, err := manifest.Value(root)
		if err != nil {
			return data, nil //nolint:nilerr // As above.
		}
		part, err := yaml.Marshal(configs.value(document, "", false))
		if err != nil {
			return nil, err
		}
		text = slices.Concat(text, []byte("---\n"), part)
	}
	if !configs.changed {
		return data, nil
	}
	return text, configs.err
}

type configRewriter struct {
	files   *fileSystem
	changed bool
	err     error
}

// value returns the value of a key with its URLs replaced, where it lies in a configuration and names files.
func (r *configRewriter) value(v any, key string, inConfig bool) any {
	switch v := v.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(v)) {
			v[key] = r.value(v[key], key, inConfig || v["apiVersion"] == konfig.BuiltinPluginApiVersion)
		}
	case []any:
		for i := range v {
			v[i] = r.value(v[i], key, inConfig)
		}
	case string:
		if inConfig && r.err == nil && slices.Contains([]string{"path", "paths", "files", "envs", "targetFilePath"}, key) {
			var local string
			local, r.err = r.files.localFile(v)
			r.changed = r.changed || local != v
			return local
		}
	}
	return v
}
