// Package kustomize builds a kustomization with kustomize's own library, and
// traces each field of the result back to the line that set it.
package kustomize

import (
	"errors"
	"fmt"
	"path"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/resmap"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/openapi"

	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/manifest"
	"github.com/vestige-k8s/vestige/internal/source/fetch"
	"github.com/vestige-k8s/vestige/internal/source/medium"
	"github.com/vestige-k8s/vestige/internal/source/tree"
)

// Remote fetches what a kustomization names by URL.
type Remote struct {
	File func(url string) ([]byte, error)
	// Repository returns the files of a revision, which is "" for the default branch.
	Repository func(url, revision string) (medium.Files, error)
}

// building allows one build at a time, since kustomize keeps its schema in a global, and its requests are diverted through another.
var building sync.Mutex

// Is reports whether the tree holds a kustomization.
func Is(t tree.Tree) bool { return fileOf(t) != "" }

// IsFileName reports whether a file is named as a kustomization is.
func IsFileName(name string) bool {
	return slices.Contains(konfig.RecognizedKustomizationFileNames(), name)
}

// Transforms reports whether the tree holds a kustomization that does more than list the files beside it.
func Transforms(t tree.Tree) bool {
	if !Is(t) {
		return false
	}
	var k types.Kustomization
	if data, err := t.ReadFile(fileOf(t)); err != nil || k.Unmarshal(data) != nil {
		return true
	}
	listed := types.Kustomization{TypeMeta: k.TypeMeta, MetaData: k.MetaData, Resources: k.Resources}
	return !reflect.DeepEqual(k, listed) || slices.ContainsFunc(k.Resources, func(name string) bool {
		return !manifest.HasExtension(name) || strings.Contains(name, "://")
	})
}

func fileOf(t tree.Tree) string {
	for _, name := range konfig.RecognizedKustomizationFileNames() {
		if t.Exists(name) {
			return name
		}
	}
	return ""
}

// Load builds the kustomization. Its bases may lie anywhere in the tree's FS.
func Load(t tree.Tree, remote Remote) (*history.Release, error) { return loadWith(t, remote, nil) }

// loadWith builds the overlay if there is one, and else the tree's own kustomization.
func loadWith(t tree.Tree, remote Remote, overlay *mount) (*history.Release, error) {
	hidden := newSchemas()
	release, err := load(t, remote, overlay, hidden)
	if hidden.needed && len(hidden.byName) > 0 {
		return load(t, remote, overlay, nil)
	}
	return release, err
}

func load(t tree.Tree, remote Remote, overlay *mount, hidden *schemas) (*history.Release, error) {
	files := newFileSystem(t, remote)
	files.schemas = hidden
	defer files.close()
	name := fileOf(t)
	if overlay != nil {
		files.mounts[overlayMount], name = *overlay, "kustomize"
	}
	text, err := build(files)
	if err != nil {
		return nil, files.explain(name, err)
	}
	built, err := t.Cache.Parse(name, text)
	if fault, ok := errors.AsType[*manifest.Error](err); ok {
		return nil, fmt.Errorf("%s: in what it builds: %s", name, fault.Cause)
	} else if err != nil {
		return nil, err
	}
	release := t.Release(history.Plain)
	for _, doc := range built.Docs {
		tree.AddDoc(release, files.inputs.trace(hidden.restore(doc, t.Cache.Pool())), history.Regular)
	}
	release.Unread = append(release.Unread, built.Unread...)
	return release, nil
}

func build(files *fileSystem) (text []byte, err error) {
	building.Lock()
	defer building.Unlock()
	defer silence()()
	defer func() {
		// Otherwise the next release would be built with this one's schema.
		if files.setsSchema {
			openapi.ResetOpenAPI()
		}
	}()
	// kustomize panics on some malformed patches.
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("kustomize failed: %v", cause)
		}
	}()
	options := krusty.MakeDefaultOptions()
	options.Reorder = krusty.ReorderOptionUnspecified
	start := files.root
	if _, ok := files.mounts[overlayMount]; ok {
		start, options.LoadRestrictions = overlayMount, types.LoadRestrictionsNone
	}
	var resources resmap.ResMap
	fetch.Divert(files.get, func() { resources, err = krusty.MakeKustomizer(options).Run(files, start) })
	if err != nil {
		return nil, err
	}
	return resources.AsYaml()
}

// explain prefers a fault that has a file and line to kustomize's message.
func (f *fileSystem) explain(name string, err error) error {
	cause := strings.ReplaceAll(err.Error(), f.root+"/", "")
	if f.fault != nil {
		return f.fault
	}
	for folder, fetched := range f.fetched {
		cause = strings.ReplaceAll(cause, path.Join(folder, path.Base(fetched.url)), fetched.url)
		cause = strings.ReplaceAll(cause, fetched.reference, fetched.url)
	}
	if strings.Contains(cause, "failed to run '") || strings.Contains(cause, "no 'git' program") {
		return fmt.Errorf("%s: kustomize would run git for a remote base; if a kustomization is a link to a file of another name, replace the link with that file", name)
	}
	if strings.Contains(cause, "--enable-helm") || strings.Contains(cause, "external plugins disabled") {
		return fmt.Errorf("%s: it needs helm or a plugin, and vestige runs no programs; save the output of 'kustomize build' as one file per release", name)
	}
	// The build stopped at the last file that it read, if it stopped at a file at all.
	if n := len(f.possibleFaults); n > 0 && manifest.HasExtension(f.possibleFaults[n-1].File) && strings.Contains(cause, path.Base(f.possibleFaults[n-1].File)) {
		return f.possibleFaults[n-1]
	}
	return history.Broken(fmt.Errorf("%s: %s", name, withoutContent(cause)))
}

// withoutContent drops the patches, literals and objects that kustomize quotes in its errors, as they may hold a Secret's values.
func withoutContent(cause string) string {
	for _, rule := range [...][2]string{
		{"(?s) with config: `.*`:", ":"},
		{`\[patch: ".*"\]`, "[an inline patch]"},
		{`(?s)literal sources .*`, "each of a generator's literals must be KEY=VALUE"},
		{`(?s)line \[.* has invalid utf8 .*`, "a line is not UTF-8"},
		{`(?s)(\n|\{|map\[|unknown anchor).*`, "…"},
	} {
		cause = regexp.MustCompile(rule[0]).ReplaceAllLiteralString(cause, rule[1])
	}
	return cause
}
