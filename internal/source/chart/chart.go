// Package chart reads a Helm chart as a release, and renders it with Helm's own
// libraries, repeatably and without reaching the network or the environment.
package chart

import (
	"cmp"
	"fmt"
	"sync"

	"helm.sh/helm/v4/pkg/chart/common"
	helmchart "helm.sh/helm/v4/pkg/chart/v2"

	"github.com/vestige-k8s/vestige/internal/history"
	"github.com/vestige-k8s/vestige/internal/manifest"
	"github.com/vestige-k8s/vestige/internal/source/tree"
)

// Options are what a user of the chart would pass to Helm.
type Options struct {
	// Namespace defaults to history.DefaultNamespace, and ReleaseName to the chart's name.
	Namespace, ReleaseName string
	Values                 Values
	// ReuseValues says that upgrades will be rendered with an older release's values.
	ReuseValues bool
	// KubeVersion returns the cluster's version at a release, or "" for the default. It may be nil.
	KubeVersion func(release string) string
	// APIVersions are served beside the built-in ones, as with Helm's --api-versions.
	APIVersions []string
	// Fetch returns the archive of a dependency that is not in charts/. It may be nil.
	Fetch func(Dependency) ([]byte, error)
}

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

// Load reads and renders the chart in a tree. A release with no name takes the chart's version.
func Load(t tree.Tree, options Options) (*history.Release, error) {
	files, err := readDir(t, ".")
	if err != nil {
		return nil, err
	}
	a := assembler{tree: t, fetch: options.Fetch, paths: map[*common.File]string{}, missing: map[string]error{}}
	root, err := a.assemble(files, place{path: ".", onDisk: true}, 0)
	if err != nil {
		return nil, err
	}
	if root.Metadata.Type == "library" {
		return nil, faultAt(metadataFile, 0, "a library chart cannot be installed; replay a chart that uses it")
	}
	values, err := options.Values.Merge()
	if err != nil {
		return nil, err
	}
	t.Name = cmp.Or(t.Name, root.Metadata.Version)
	options.Namespace = cmp.Or(options.Namespace, history.DefaultNamespace)
	options.ReleaseName = cmp.Or(options.ReleaseName, root.Name())
	content := &content{root: root, paths: a.paths, missing: a.missing, stale: a.warnings, cache: t.Cache, traits: traitsOf(root).with(fmt.Append(nil, values))}
	return newChart(content, t.Name, options, values).release(*t.Release(history.Chart))
}

// content is a chart's files, which never change once read.
type content struct {
	root *helmchart.Chart
	// paths says where each file is, from the release's root.
	paths map[*common.File]string
	// missing says why a dependency could not be had. That matters only if it is enabled.
	missing map[string]error
	// stale warns of dependencies that are there in a version other than the one asked for.
	stale  []manifest.Error
	cache  *manifest.Cache
	traits traits
}

// Chart is a chart with the user's values. It is safe for concurrent use.
type Chart struct {
	*content
	name    string
	options Options
	values  map[string]any

	mutex      sync.Mutex
	renderings []*rendering
}

func newChart(c *content, name string, options Options, values map[string]any) *Chart {
	return &Chart{content: c, name: name, options: options, values: values}
}

// Of returns the chart that a release was rendered from; nil if it is not one.
func Of(release *history.Release) *Chart {
	c, _ := release.Chart.(*Chart)
	return c
}

// Renamed returns a chart's release as installed under another release name.
func Renamed(release *history.Release, name string) (*history.Release, error) {
	c := Of(release)
	options := c.options
	options.ReleaseName = name
	return newChart(c.content, c.name, options, c.values).release(*release)
}

// release fills in what a fresh install of the chart applies.
func (c *Chart) release(release history.Release) (*history.Release, error) {
	install, err := c.rendering(history.Env{Install: true})
	if err != nil {
		return nil, err
	}
	release.Manifests, release.Warnings = install.manifests, install.warnings
	release.Chart, release.Template, release.InstallName = c, nil, c.options.ReleaseName
	if c.dependsOnCluster(install) {
		release.Template = c
	}
	return &release, nil
}

func (c *Chart) dependsOnCluster(install *rendering) bool {
	if c.options.ReuseValues || len(install.lookups) > 0 {
		return true
	}
	if !c.traits.readsInstall && !c.traits.readsRevision && len(c.traits.probedGroups) == 0 {
		return false
	}
	upgrade, err := c.rendering(history.Env{})
	return err != nil || len(upgrade.lookups) > 0 || !sameManifests(install.manifests, upgrade.manifests)
}
