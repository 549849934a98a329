// Package bundle reads an Operator Lifecycle Manager (OLM) bundle as the objects that OLM creates from it.
package bundle

import (
	"bytes"
	"cmp"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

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
	upgrades, err := upgradesOf(csv)
	if err != nil {
		return nil, Upgrades{}, err
	}
	// OLM puts every namespaced object in the operator's namespace, whatever the file says.
	for i := range release.Manifests {
		m := &release.Manifests[i]
		m.Object = m.Object.Without("metadata", "namespace")
	}
	operator, _, _ := strings.Cut(csv.Object.Name(), ".")
	e := expander{csv: csv, release: release, operator: cmp.Or(packageName(t), operator), namespace: namespace}
	if err := e.expand(); err != nil {
		return nil, Upgrades{}, err
	}
	return release, upgrades, nil
}

// Version returns the version that the bundle declares, or "".
func Version(t tree.Tree) string {
	_, csv, _ := read(t)
	return csv.Object.Text("spec", "version")
}

// read returns a bundle's ClusterServiceVersion, and a release of its other manifests.
func read(t tree.Tree) (*history.Release, manifest.Doc, error) {
	release := t.Release(history.Bundle)
	if err := t.AddDir(release, manifestsDir(t), history.Regular); err != nil {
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
		return nil, manifest.Doc{}, fmt.Errorf("a bundle needs a %s among its manifests", CSVKind)
	case 1:
		return release, found[0], nil
	}
	return nil, manifest.Doc{}, &manifest.Error{Position: found[1].Position, Cause: fmt.Sprintf("a bundle has one %s, and there is another at %s", CSVKind, found[0].Position)}
}

func packageName(t tree.Tree) string {
	var metadata struct{ Annotations map[string]string }
	if data, err := t.ReadFile(AnnotationsFile); err != nil || yaml.Unmarshal(data, &metadata) != nil {
		return ""
	}
	return metadata.Annotations[PackageAnnotation]
}
