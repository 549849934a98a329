package chart

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/common"
	"helm.sh/helm/v4/pkg/chart/loader/archive"
	helmchart "helm.sh/helm/v4/pkg/chart/v2"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"

	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/manifest"
	"github.com/vestige-k8s/vestige/internal/source/tree"
)

const (
	// maxChartDepth ends a loop of dependencies.
	maxChartDepth = 16
	// maxUnpacked bounds archives within archives, which are all held in memory.
	maxUnpacked = 512 << 20
)

// assembler joins a chart to its dependencies. Helm's loader would read charts/
// too, but in random order and forgetting where each file came from.
type assembler struct {
	tree     tree.Tree
	fetch    Fetch
	paths    map[*common.File]string
	missing  map[string]error
	warnings []manifest.Error
	// unpacked counts the bytes of every archive, since Helm's limit is for one at a time.
	unpacked int
}

// place is where a chart lies, from the release's root.
type place struct {
	path string
	// onDisk is false inside an archive, which has no neighbours.
	onDisk bool
}

var errChartLoop = fmt.Errorf("dependencies nest more than %d deep; does a chart depend on itself?", maxChartDepth)

func (a *assembler) assemble(files []file, at place, depth int) (*helmchart.Chart, error) {
	if depth > maxChartDepth {
		return nil, errChartLoop
	}
	own, vendored := splitSubcharts(files)
	c, err := loadFiles(a.tree.Cache, at.path, own)
	if err != nil {
		return nil, err
	}
	for _, f := range slices.Concat(c.Templates, c.Files) {
		a.paths[f] = path.Join(at.path, f.Name)
	}
	for _, name := range slices.Sorted(maps.Keys(vendored)) {
		sub, err := a.vendored(vendored[name], place{path.Join(at.path, "charts", name), at.onDisk}, depth)
		if err != nil {
			return nil, err
		}
		c.AddDependency(sub)
	}
	return c, a.addDependencies(c, at, depth)
}

// withinLimits checks the files that Helm's loader parses, as its own limits are far wider.
func withinLimits(dir string, files []file) error {
	parsed := []string{metadataFile, "Chart.lock", "values.yaml", "requirements.yaml", "requirements.lock"}
	for _, f := range files {
		if slices.Contains(parsed, f.Name) {
			if err := manifest.Check(path.Join(dir, f.Name), f.Data); manifest.BeyondLimit(err) {
				return err
			}
		}
	}
	return nil
}

// addDependencies adds those that charts/ lacks. Under aliases, one chart may be needed in several versions.
func (a *assembler) addDependencies(c *helmchart.Chart, at place, depth int) error {
	vendored, metadata := slices.Clone(c.Dependencies()), path.Join(at.path, metadataFile)
	for _, d := range c.Metadata.Dependencies {
		named := func(sub *helmchart.Chart) bool { return sub.Name() == d.Name }
		fits := func(sub *helmchart.Chart) bool {
			return named(sub) && (d.Version == "" || chartutil.IsCompatibleRange(d.Version, sub.Metadata.Version))
		}
		if !slices.ContainsFunc(vendored, named) && !slices.ContainsFunc(c.Dependencies(), fits) {
			sub, err := a.resolve(locked(c, d), at, depth)
			if errors.Is(err, errChartLoop) {
				return err
			} else if err != nil {
				a.missing[missingKey(d)] = fmt.Errorf("%s: dependency %s %s %w: %w", metadata, d.Name, d.Version, history.ErrNoDependency, err)
				continue
			}
			c.AddDependency(sub)
		}
		if d.Repository != "" && !slices.ContainsFunc(c.Dependencies(), fits) {
			a.warnings = append(a.warnings, *faultAt(metadata, 0,
				fmt.Sprintf("dependency %s %s is rendered from a chart of another version; run 'helm dependency update'", d.Name, d.Version)))
		}
	}
	return nil
}

// splitSubcharts groups the files under charts/ by their first folder. An archive has the name "".
func splitSubcharts(files []file) (own []file, vendored map[string][]file) {
	vendored = map[string][]file{}
	for _, f := range files {
		rest, isSub := strings.CutPrefix(f.Name, "charts/")
		if !isSub {
			own = append(own, f)
			continue
		}
		name, inner, inFolder := strings.Cut(rest, "/")
		if strings.IndexAny(name, "_.") != 0 && (inFolder || path.Ext(name) == ".tgz") {
			vendored[name] = append(vendored[name], &archive.BufferedFile{Name: inner, Data: f.Data})
		}
	}
	return own, vendored
}

func (a *assembler) vendored(files []file, at place, depth int) (*helmchart.Chart, error) {
	if files[0].Name != "" {
		return a.assemble(files, at, depth+1)
	}
	return a.packaged(files[0].Data, at.path, depth)
}

func (a *assembler) packaged(tgz []byte, name string, depth int) (*helmchart.Chart, error) {
	files, err := readArchive(tgz)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	for _, f := range files {
		a.unpacked += len(f.Data)
		if a.unpacked > maxUnpacked {
			return nil, fmt.Errorf("%s: the chart's dependencies unpack to more than the limit of %d MiB", name, maxUnpacked>>20)
		}
	}
	return a.assemble(files, place{path: name}, depth+1)
}

func (a *assembler) resolve(d Dependency, from place, depth int) (*helmchart.Chart, error) {
	relative, isLocal := strings.CutPrefix(d.Repository, "file://")
	if isLocal {
		dir := path.Join(from.path, relative)
		if !from.onDisk || path.IsAbs(relative) || !fs.ValidPath(a.tree.Path(dir)) {
			return nil, fmt.Errorf("%s lies outside the source", d.Repository)
		}
		files, err := readDir(a.tree, dir)
		if err != nil {
			return nil, err
		}
		return a.assemble(files, place{dir, true}, depth+1)
	}
	if a.fetch == nil || d.Repository == "" {
		return nil, errors.New("there is no repository to get it from")
	}
	tgz, err := a.fetch(d)
	if err != nil {
		return nil, err
	}
	return a.packaged(tgz, path.Join(from.path, "charts", d.Name), depth)
}

// locked pins a dependency to the version in the lock file, unless that is out of date.
func locked(c *helmchart.Chart, d *helmchart.Dependency) Dependency {
	out := Dependency{Name: d.Name, Version: d.Version, Repository: d.Repository}
	if c.Lock == nil {
		return out
	}
	for _, l := range c.Lock.Dependencies {
		if l != nil && l.Name == d.Name && chartutil.IsCompatibleRange(d.Version, l.Version) {
			out.Version = l.Version
		}
	}
	return out
}

// missingKey survives Helm's processing, which renames a dependency to its alias.
func missingKey(d *helmchart.Dependency) string {
	return strings.Join([]string{cmp.Or(d.Alias, d.Name), d.Version, d.Repository}, " ")
}

// checkDependencies fails for an enabled dependency that could not be had.
func (c *Chart) checkDependencies(enabled *helmchart.Chart) error {
	for _, d := range enabled.Metadata.Dependencies {
		present := slices.ContainsFunc(enabled.Dependencies(), func(sub *helmchart.Chart) bool { return sub.Name() == d.Name })
		if err := c.missing[missingKey(d)]; err != nil && !present {
			return err
		}
	}
	for _, sub := range enabled.Dependencies() {
		if err := c.checkDependencies(sub); err != nil {
			return err
		}
	}
	return nil
}

// clone copies the parts of a chart that Helm changes as it works, and shares its files.
func clone(c *helmchart.Chart) *helmchart.Chart {
	out, metadata := *c, *c.Metadata
	metadata.Dependencies = slices.Clone(metadata.Dependencies)
	for i, d := range metadata.Dependencies {
		copied := *d
		metadata.Dependencies[i] = &copied
	}
	out.Metadata = &metadata
	out.SetDependencies()
	for _, sub := range c.Dependencies() {
		out.AddDependency(clone(sub))
	}
	return &out
}

// walk visits a chart and then its dependencies.
func walk(c *helmchart.Chart, visit func(*helmchart.Chart)) {
	visit(c)
	for _, sub := range c.Dependencies() {
		walk(sub, visit)
	}
}
