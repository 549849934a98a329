// Package chart reads a Helm chart as a release, and renders it with Helm's own
// libraries, repeatably and without reaching the network or the environment.
package chart

import (
	"cmp"
	"sync"
	"sync/atomic"

	"helm.sh/helm/v4/pkg/chart/common"
	helmchart "helm.sh/helm/v4/pkg/chart/v2"

	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/manifest"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/source/tree"
)

// Fetch returns the archive of a dependency that is not in charts/.
type Fetch func(Dependency) ([]byte, error)

// Dependency is a chart that another needs from a repository.
type Dependency struct {
	Name string
	// Version is exact if the chart has a lock file, and otherwise may be a range.
	Version string
	// Repository is as written: an http(s) or oci URL, or an alias such as "@stable".
	Repository string
}

// Is reports whether the tree holds a chart.
func Is(t tree.Tree) bool { return t.Exists(metadataFile) }

// Load reads the chart in a tree. A release with no name takes the chart's version. Fetch may be nil.
func Load(t tree.Tree, fetch Fetch) (*history.Release, error) {
	files, err := readDir(t, ".")
	if err != nil {
		return nil, err
	}
	a := assembler{tree: t, fetch: fetch, paths: map[*common.File]string{}, missing: map[string]error{}}
	root, err := a.assemble(files, place{path: ".", onDisk: true}, 0)
	if err != nil {
		return nil, err
	}
	if root.Metadata.Type == "library" {
		return nil, faultAt(metadataFile, 0, "a library chart cannot be installed; replay a chart that uses it")
	}
	t.Name = cmp.Or(t.Name, root.Metadata.Version)
	release := t.Release(history.Chart)
	release.ChartName, release.ChartVersion, release.Warnings = root.Name(), root.Metadata.Version, a.warnings
	release.Template = &Chart{name: t.Name, root: root, paths: a.paths, missing: a.missing, cache: t.Cache, traits: traitsOf(root), placeholders: placeholders(t)}
	release.AppVersion = root.Metadata.AppVersion
	return release, nil
}

// Chart is a chart's files, which never change once read. It is safe for concurrent use.
type Chart struct {
	name string
	root *helmchart.Chart
	// paths says where each file is, from the release's root.
	paths map[*common.File]string
	// missing says why a dependency could not be had. That matters only if it is enabled.
	missing map[string]error
	cache   *manifest.Cache
	traits  traits
	// placeholders keep folders of templates in git that are filled when the chart is packaged.
	placeholders []string
	// measured is the first record that was compressed.
	measured atomic.Pointer[recordSize]

	mutex sync.Mutex
	// settings are keyed by their values, which are listed oldest first.
	settings map[object.Ref][]*setting
	values   []object.Ref
}

// Of returns a release's chart; nil if it is not one.
func Of(release *history.Release) *Chart {
	if wrapper, ok := release.Template.(interface{ Chart() *Chart }); ok {
		return wrapper.Chart()
	}
	c, _ := release.Template.(*Chart)
	return c
}
