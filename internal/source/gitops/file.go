package gitops

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
	"sync"

	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/yaml"

	"github.com/vestige-k8s/vestige/internal/core/manifest"
	"github.com/vestige-k8s/vestige/internal/core/object"
)

// The API groups.
const (
	helmGroup      = "helm.toolkit.fluxcd.io"
	kustomizeGroup = "kustomize.toolkit.fluxcd.io"
	sourceGroup    = "source.toolkit.fluxcd.io"
	argoGroup      = "argoproj.io"
)

// file is one file's text, with what is worked out from it on first use.
type file struct {
	data  []byte
	parse func() (*manifest.File, error)
	// references are the paths that the file names, if it is a kustomization.
	references              func() []string
	mayDeclare, hasPointers func() bool
}

var declaringKind = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?m)(^|[{,] *)"?kind"?: *["']?(HelmRelease|Application|ApplicationSet)\b`)
})

func newFile(data []byte, cache *manifest.Cache) *file {
	f := &file{data: manifest.UTF8(data)}
	has := func(word string) bool { return bytes.Contains(f.data, []byte(word)) }
	f.parse = sync.OnceValues(func() (*manifest.File, error) { return cache.Parse("", f.data) })
	f.references = sync.OnceValue(func() []string { return referencesOf(f.data) })
	f.mayDeclare = sync.OnceValue(func() bool { return has(helmGroup+"/v") || has(argoGroup+"/v") && has("Application") })
	f.hasPointers = sync.OnceValue(func() bool { return has(kustomizeGroup + "/v") })
	return f
}

// docs returns the objects of a file that has that name; none if it does not parse.
func (f *file) docs(name string) []manifest.Doc {
	if f == nil {
		return nil
	}
	parsed, err := f.parse()
	if err != nil {
		return nil
	}
	docs := slices.Clone(parsed.Docs)
	for i := range docs {
		docs[i].File = name
	}
	return docs
}

func isDeclaration(id object.ID) bool {
	return id.Is(helmGroup, "HelmRelease") || id.Is(argoGroup, "Application") || id.Is(argoGroup, "ApplicationSet")
}

func (f *file) declarations(name string) []manifest.Doc {
	if f == nil || !f.mayDeclare() {
		return nil
	}
	return slices.DeleteFunc(f.docs(name), func(doc manifest.Doc) bool { return !isDeclaration(doc.Object.ID()) })
}

// fault says why a file that seems to declare an install cannot be read; nil for any other file.
func (f *file) fault(name string) error {
	if f == nil || !f.mayDeclare() {
		return nil
	}
	parsed, err := f.parse()
	if err == nil && len(parsed.Unread) > 0 {
		err = &parsed.Unread[0]
	}
	if err == nil || !declaringKind().Match(f.data) {
		return nil
	}
	return manifest.InFile(name, err)
}

// referencesOf leaves it to the build to say what is wrong with a kustomization.
func referencesOf(data []byte) []string {
	if manifest.BeyondLimit(manifest.Check("", data)) {
		return nil
	}
	var k types.Kustomization
	if yaml.Unmarshal(data, &k) != nil {
		// Any word of it may be a path.
		return strings.FieldsFunc(string(data), func(r rune) bool { return strings.ContainsRune(" \t\r\n,[]{}\"'", r) })
	}
	k.FixKustomization()
	references := slices.Concat(k.Resources, k.Components)
	for _, patch := range k.Patches {
		references = append(references, patch.Path)
	}
	for _, patch := range k.PatchesStrategicMerge { //nolint:staticcheck // Repositories still have it.
		references = append(references, string(patch))
	}
	return slices.DeleteFunc(references, func(name string) bool { return name == "" })
}

// customAPIs reads lines, as most files are never parsed.
func (f *file) customAPIs() (apis []string) {
	api := ""
	for line := range bytes.Lines(f.data) {
		if rest, ok := bytes.CutPrefix(line, []byte("apiVersion:")); ok {
			api = strings.Trim(string(rest), " \"'\r\n")
		} else if rest, ok := bytes.CutPrefix(line, []byte("kind:")); ok {
			if isCustom(api) {
				apis = append(apis, api, api+"/"+strings.Trim(string(rest), " \"'\r\n"))
			}
			api = ""
		}
	}
	return apis
}

func isCustom(apiVersion string) bool {
	group, _, _ := strings.Cut(apiVersion, "/")
	return strings.Contains(group, ".") && (!strings.HasSuffix(group, ".k8s.io") ||
		slices.Contains([]string{"gateway.networking.k8s.io", "snapshot.storage.k8s.io", "autoscaling.k8s.io"}, group))
}

// named returns the file's objects of that kind and name, in any namespace.
func (f *file) named(name string, id object.ID) []manifest.Doc {
	if !bytes.Contains(f.data, []byte(id.Kind)) {
		return nil
	}
	return slices.DeleteFunc(f.docs(name), func(doc manifest.Doc) bool {
		return !doc.Object.ID().Is(id.Group, id.Kind) || doc.Object.Name() != id.Name
	})
}

// generates reports whether a kustomization generates a ConfigMap or Secret of that name.
func (f *file) generates(name string) bool {
	var k struct{ ConfigMapGenerator, SecretGenerator []struct{ Name string } }
	return bytes.Contains(f.data, []byte("Generator")) && yaml.Unmarshal(f.data, &k) == nil &&
		slices.Contains(slices.Concat(k.ConfigMapGenerator, k.SecretGenerator), struct{ Name string }{name})
}
