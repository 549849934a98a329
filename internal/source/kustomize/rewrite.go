package kustomize

import (
	"cmp"
	"fmt"
	"net/url"
	"path"
	"regexp"
	"strings"

	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/yaml"

	"github.com/vestige-k8s/vestige/internal/fetch"
	"github.com/vestige-k8s/vestige/internal/manifest"
)

// rewrite points a kustomization's URLs at fetched copies. Left alone, kustomize would
// run git and download by itself, past the cache, the time-outs and --offline.
func (f *fileSystem) rewrite(dir, label string, data []byte) ([]byte, error) {
	if _, err := manifest.Documents(label, data); err != nil {
		return nil, err
	}
	var k types.Kustomization
	if err := k.Unmarshal(data); err != nil {
		return nil, fmt.Errorf("%s: %w", label, err)
	}
	k.FixKustomization()
	for _, reference := range references(&k) {
		local, err := f.localise(dir, *reference)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", label, err)
		}
		*reference = local
	}
	// This means the same, and spares the user a deprecation warning for every old release.
	if labels := k.CommonLabels; labels != nil { //nolint:staticcheck // Old releases use it.
		k.Labels, k.CommonLabels = append(k.Labels, types.Label{Pairs: labels, IncludeSelectors: true}), nil //nolint:staticcheck // As above.
	}
	return yaml.Marshal(&k)
}

// references returns every field of a kustomization that may hold a URL.
func references(k *types.Kustomization) []*string {
	lists := [][]string{k.Resources, k.Components, k.Crds, k.Configurations, k.Generators, k.Transformers, k.Validators}
	for _, generator := range k.ConfigMapGenerator {
		lists = append(lists, generator.FileSources, generator.EnvSources)
	}
	for _, generator := range k.SecretGenerator {
		lists = append(lists, generator.FileSources, generator.EnvSources)
	}
	var fields []*string
	for _, list := range lists {
		for i := range list {
			fields = append(fields, &list[i])
		}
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

// localise fetches what a reference names, if it is remote, and returns a path to it from dir.
func (f *fileSystem) localise(dir, reference string) (string, error) {
	if key, source, ok := strings.Cut(reference, "="); ok && !strings.ContainsAny(key, "/:\n") && strings.HasPrefix(source, "http") {
		local, err := f.localise(dir, source)
		return key + "=" + local, err
	}
	if isRemote, _ := regexp.MatchString(`^(?i:git::|(https?|ssh|file)://|[\w.-]+@[\w.-]+:|github\.com[/:])\S+$`, reference); !isRemote {
		return reference, nil
	}
	if base, isRepository := parseBase(reference); isRepository {
		at := "/" + fetch.Key(base.url+" "+base.revision)
		if _, mounted := f.mounts[at]; !mounted {
			files, err := f.remote.Repository(base.url, base.revision)
			if err != nil {
				return "", err
			}
			f.mounts[at] = mount{files, public(base.url)}
		}
		return strings.Repeat("../", strings.Count(dir, "/")) + path.Join(at[1:], base.path), nil
	}
	data, err := f.remote.File(reference)
	if err != nil {
		return "", err
	}
	// The file keeps its name, which a generator may use as a key.
	local := path.Join(fetch.Key(reference), path.Base(public(reference)))
	f.fetched[path.Join(dir, local)] = download{public(reference), data}
	return local, nil
}

func public(address string) string {
	if parsed, err := url.Parse(address); err == nil {
		return fetch.Public(parsed)
	}
	return address
}

// base is a folder in a git repository.
type base struct{ url, path, revision string }

// parseBase reads a remote reference as kustomize does. It is false for the URL of a file.
func parseBase(reference string) (base, bool) {
	address, rawQuery, _ := strings.Cut(strings.TrimPrefix(reference, "git::"), "?")
	query, _ := url.ParseQuery(rawQuery)
	b := base{revision: cmp.Or(query.Get("ref"), query.Get("version"))}
	if rest, ok := strings.CutPrefix(address, "github.com"); ok {
		address = "https://github.com/" + rest[1:]
	}
	scheme, rest, hasScheme := strings.Cut(address, "://")
	if scheme += "://"; !hasScheme {
		scheme, rest = "", address
	}
	if repository, inside, ok := strings.Cut(rest, "//"); ok {
		b.url, b.path = scheme+repository, inside
		return b, true
	}
	if repository, inside, ok := strings.Cut(rest+"/", ".git/"); ok {
		b.url, b.path = scheme+repository+".git", inside
		return b, true
	}
	if strings.HasPrefix(scheme, "http") && (manifest.HasExtension(rest) || b.revision == "" && !strings.HasPrefix(rest, "github.com/")) {
		return b, false
	}
	// The repository is the host and two more parts; with no scheme, the first of them follows a colon.
	parts, n := strings.Split(rest, "/"), 3
	if !hasScheme {
		n = 2
	}
	n = min(n, len(parts))
	b.url, b.path = scheme+strings.Join(parts[:n], "/"), path.Join(parts[n:]...)
	return b, true
}
