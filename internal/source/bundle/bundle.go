// Package bundle reads an Operator Lifecycle Manager (OLM) bundle as the objects that OLM creates from it.
package bundle

import (
	"bytes"
	"cmp"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/manifest"
	"github.com/vestige-k8s/vestige/internal/source/tree"
)

// The parts of a bundle.
const (
	AnnotationsFile = "metadata/annotations.yaml"
	ManifestsDir    = "manifests"
	// PackageAnnotation names the operator.
	PackageAnnotation = annotationPrefix + "package.v1"

	annotationPrefix = "operators.operatorframework.io.bundle."
	// CSVKind is the kind of the one manifest that describes the operator.
	CSVKind = "ClusterServiceVersion"
)

// Is reports whether the tree is a bundle, or one version in the older package format.
func Is(t tree.Tree) bool {
	if data, err := t.ReadFile(AnnotationsFile); err == nil && bytes.Contains(data, []byte(annotationPrefix)) {
		return true
	}
	entries, _ := fs.ReadDir(t.FS, t.Path(manifestsDir(t)))
	return slices.ContainsFunc(entries, func(entry fs.DirEntry) bool {
		// A release payload ships one too, under a name that starts with its run level.
		return strings.Contains(entry.Name(), ".clusterserviceversion.") && !strings.HasPrefix(entry.Name(), "0000_")
	})
}

func manifestsDir(t tree.Tree) string {
	if t.Exists(ManifestsDir) {
		return ManifestsDir
	}
	return "."
}

// Load reads a bundle as installed into a namespace. The ClusterServiceVersion
// itself is left out, since OLM replaces it whole under a new name at each release.
func Load(t tree.Tree, namespace string) (*history.Release, Upgrades, error) {
	release, csv, err := read(t)
	if err != nil {
		return nil, Upgrades{}, err
	}
	upgrades, err := upgradesOf(csv, release)
	if err != nil {
		return nil, Upgrades{}, err
	}
	annotations, err := annotationsOf(t)
	if err != nil {
		return nil, Upgrades{}, err
	}
	upgrades.Channels = strings.FieldsFunc(annotations[annotationPrefix+"channels.v1"], func(r rune) bool { return r == ',' || r == ' ' })
	// OLM puts every namespaced object in the operator's namespace, whatever the file says.
	for i := range release.Manifests {
		m := &release.Manifests[i]
		m.Object = m.Object.Without("metadata", "namespace")
	}
	operator, _, _ := strings.Cut(csv.Object.Name(), ".")
	e := expander{csv: csv, release: release, operator: cmp.Or(annotations[PackageAnnotation], operator), namespace: namespace}
	if err := e.expand(); err != nil {
		return nil, Upgrades{}, err
	}
	return release, upgrades, nil
}

// Version returns the version that the bundle declares, or "".
func Version(t tree.Tree) string {
	_, csv, _ := read(t)
	return label(csv.Object.Text("spec", "version"), releaseOf(csv))
}

// read returns a bundle's ClusterServiceVersion, and a release of its other manifests.
func read(t tree.Tree) (*history.Release, manifest.Doc, error) {
	release := t.Release(history.Bundle)
	if err := addManifests(t, release); err != nil {
		return nil, manifest.Doc{}, err
	}
	var found []manifest.Doc
	release.Manifests = slices.DeleteFunc(release.Manifests, func(m history.Manifest) bool {
		isCSV := m.Object.Kind() == CSVKind
		if isCSV {
			found = append(found, m.Doc)
		}
		return isCSV
	})
	switch len(found) {
	case 0:
		err := fmt.Errorf("a bundle needs a %s among its manifests", CSVKind)
		if len(release.Unread) == 0 {
			err = history.Broken(err)
		}
		return nil, manifest.Doc{}, err
	case 1:
		return release, found[0], nil
	}
	return nil, manifest.Doc{}, &manifest.Error{Position: found[1].Position, Cause: fmt.Sprintf("a bundle has one %s, and there is another at %s", CSVKind, found[0].Position)}
}

// annotationsOf walks the nodes, as published bundles repeat keys, which decoding refuses and opm takes.
func annotationsOf(t tree.Tree) (map[string]string, error) {
	annotations := map[string]string{}
	data, _ := t.ReadFile(AnnotationsFile)
	roots, err := manifest.Documents(AnnotationsFile, data)
	for _, root := range roots {
		for _, section := range root.Content {
			for i := 0; i+1 < len(section.Content); i += 2 {
				annotations[section.Content[i].Value] = section.Content[i+1].Value
			}
		}
	}
	return annotations, err
}

// IsEmpty reports whether a version's folder in a package holds no manifests at all.
func IsEmpty(t tree.Tree) bool {
	if info, err := fs.Stat(t.FS, t.Path(".")); err != nil || !info.IsDir() {
		return false
	}
	if entries, _ := fs.ReadDir(t.FS, t.Path(ManifestsDir)); slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return manifest.HasExtension(entry.Name()) }) {
		return false
	}
	var probe history.Release
	return t.AddDir(&probe, ".", history.Regular) == nil && len(probe.Manifests) == 0 && len(probe.Unread) == 0
}

// Wrapped returns the one folder in a version's folder that holds the bundle, if the bundle is not at the top; else "".
func Wrapped(t tree.Tree) string {
	if Is(t) {
		return ""
	}
	entries, _ := fs.ReadDir(t.FS, t.Path("."))
	entries = slices.DeleteFunc(entries, func(entry fs.DirEntry) bool {
		return !entry.IsDir() || !Is(tree.Tree{FS: t.FS, Root: t.Path(entry.Name())})
	})
	if len(entries) != 1 {
		return ""
	}
	return entries[0].Name()
}
