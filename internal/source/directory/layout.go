package directory

import (
	"cmp"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/manifest"
	"github.com/vestige-k8s/vestige/internal/source/medium"
	"github.com/vestige-k8s/vestige/internal/source/tree"
	"github.com/vestige-k8s/vestige/internal/sys/archive"
)

// child is a folder or file directly under a source directory.
type child struct {
	name  string
	isDir bool
}

// stem is the name without the extension of a manifest or an archive; "" for any other file.
func (c child) stem() string {
	if c.isDir {
		return c.name
	}
	if manifest.HasExtension(c.name) {
		return strings.TrimSuffix(c.name, path.Ext(c.name))
	}
	if ext := archive.Extension(c.name); ext != "" {
		return strings.TrimSuffix(c.name, ext)
	}
	return ""
}

// release is the name of the release that the child holds: a file goes by its version alone.
func (c child) release() string {
	stem := c.stem()
	if medium.LikenessOf(stem) == medium.Unversioned {
		return ""
	}
	if c.isDir {
		return stem
	}
	v, _ := history.ParseVersion(stem)
	return strings.TrimPrefix(stem, v.Prefix)
}

// layout is a directory read as a history.
type layout struct {
	releases []child
	// strays hold objects but belong to no release.
	strays []string
}

// readLayout finds the releases directly under a directory; there are none if it is itself one release.
func readLayout(t tree.Tree, series []string) (layout, error) {
	children, err := readChildren(t)
	if err != nil {
		return layout{}, err
	}
	byStem := map[string][]child{}
	var stems []string
	var others []child
	for _, c := range children {
		if stem := c.stem(); medium.LikenessOf(stem) != medium.Unversioned {
			stems, byStem[stem] = append(stems, stem), append(byStem[stem], c)
		} else {
			others = append(others, c)
		}
	}
	if len(stems) == 0 {
		return layout{}, nil
	}
	var l layout
	all, hasParts := medium.GroupSeries(stems), false
	for _, c := range others {
		if holdsObjects(t, c) {
			l.strays = append(l.strays, c.name)
			hasParts = hasParts || !isCurrentCopy(c.stem(), all)
		}
	}
	if !isHistory(all, byStem, hasParts) {
		return layout{}, nil
	}
	if len(series) > 0 || !all.InSuccession() {
		if stems, err = all.Pick(series, "the releases in "+t.Origin); err != nil {
			return layout{}, err
		}
	}
	for _, stem := range slices.Compact(stems) {
		l.releases = append(l.releases, byStem[stem]...)
	}
	return l, nil
}

// isCurrentCopy reports whether a name stands for the newest of a series, as install and install-latest do beside install-v1.2.
func isCurrentCopy(stem string, all medium.Series) bool {
	for _, word := range [...]string{"latest", "stable", "current"} {
		stem = strings.TrimSuffix(stem, word)
	}
	return len(all[cmp.Or(strings.TrimRight(stem, "-_."), medium.BareSeries)]) > 1
}

// isHistory tells releases from the parts of one release that happen to carry
// versions: vendored components, API versions, numbered steps.
func isHistory(all medium.Series, byStem map[string][]child, hasStrays bool) bool {
	for series, stems := range all {
		folders, dottedFolders := 0, 0
		for _, stem := range stems {
			if byStem[stem][0].isDir {
				folders++
				if medium.LikenessOf(stem) == medium.Dotted {
					dottedFolders++
				}
			}
		}
		switch {
		case dottedFolders > 1, dottedFolders == 1 && series == medium.BareSeries && (!hasStrays || len(stems) > 1):
			return true
		case hasStrays:
		case len(all) == 1 && (folders > 0 || archive.HasExtension(byStem[stems[0]][0].name)):
			return true
		case len(stems) > 1 && (medium.LikenessOf(stems[0]) == medium.Dotted || len(all) == 1 && strings.HasPrefix(stems[0], "v")):
			return true
		}
	}
	return false
}

func readChildren(t tree.Tree) ([]child, error) {
	entries, err := fs.ReadDir(t.FS, t.Path("."))
	if err != nil {
		return nil, err
	}
	var children []child
	for _, entry := range entries {
		c := child{entry.Name(), entry.IsDir()}
		if c.name[0] == '.' {
			continue
		}
		if entry.Type()&fs.ModeSymlink != 0 {
			// A link that cannot be followed is reported when its release is read.
			info, err := fs.Stat(t.FS, t.Path(c.name))
			c.isDir = err == nil && info.IsDir() || err != nil && !manifest.HasExtension(c.name)
		}
		children = append(children, c)
	}
	return children, nil
}

// holdsObjects reports whether there is a manifest, even a broken one, at or under a child.
func holdsObjects(t tree.Tree, c child) bool {
	var probe history.Release
	add := t.AddFile
	if c.isDir {
		add = t.AddDir
	}
	return add(&probe, c.name, history.Regular) != nil || len(probe.Manifests) > 0
}
