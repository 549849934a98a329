package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/source/directory"
	"github.com/vestige-k8s/vestige/internal/source/medium"
	"github.com/vestige-k8s/vestige/internal/source/payload"
	"github.com/vestige-k8s/vestige/internal/source/tree"
)

// usualAssets are where OpenShift's operators keep what they apply.
var usualAssets = []string{"bindata", "assets", "pkg/manifests/assets"}

// readAssets reads the folders of --operands in a release or, without the flag, those that are plainly there.
func (l *loader) readAssets(ctx context.Context, release *history.Release, entry medium.Entry, t tree.Tree) error {
	dirs := l.Operands
	switch {
	case len(dirs) > 0 && release.Format == history.Chart:
		return errors.New("--operands goes with an operator's manifests, and this is a chart")
	case len(dirs) == 0 && (release.Format != history.Payload || entry.RepoPath == "" || !payload.IsComponent(t)):
		return nil
	case len(dirs) == 0:
		dirs = usualAssets
	case entry.Dir != "" && t.Path(".") == ".":
		// A folder that was given alone is confined to itself, and the user has now named its neighbour.
		absolute, err := filepath.Abs(entry.Dir)
		if err != nil {
			return err
		}
		files, err := directory.Opener(filepath.Dir(absolute), filepath.Base(absolute))(ctx)
		if err != nil {
			return err
		}
		defer files.Free()
		t = l.tree(ctx, entry, files)
	}
	assets := &history.Release{}
	for _, dir := range dirs {
		found, before := findAssets(t, dir), len(assets.Manifests)+len(assets.Partial)
		if found == "" {
			continue
		}
		if err := payload.ReadAssets(assets, t, found); err != nil && len(l.Operands) > 0 {
			return err
		}
		if len(assets.Manifests)+len(assets.Partial) > before {
			l.mutex.Lock()
			l.assets[release], l.assetDirs[dir] = assets, true
			l.mutex.Unlock()
		}
	}
	return nil
}

// findAssets returns a folder as the release's root names it, or "". It looks from the top of the repository down to that root.
func findAssets(t tree.Tree, dir string) string {
	depth := len(strings.Split(t.Path("."), "/"))
	if t.Path(".") == "." {
		depth = 0
	}
	for up := depth; up >= 0; up-- {
		name := path.Join(strings.Repeat("../", up), dir)
		if _, err := fs.Stat(t.FS, t.Path(name)); err == nil {
			return shortest(t.Path("."), t.Path(name))
		}
	}
	return ""
}

func shortest(from, to string) string {
	relative, _ := filepath.Rel(from, to)
	return filepath.ToSlash(relative)
}

// placeOperands names the folders of --operands from the top of the repository, however the user wrote them.
func (l *loader) placeOperands(entries []medium.Entry) error {
	top := ""
	if n := len(entries); n > 0 && entries[n-1].Dir != "" && (n == 1 || entries[n-1].WorkingTree) {
		last := entries[n-1]
		top, _ = filepath.Abs(last.Dir)
		top = filepath.Join(top, strings.Repeat("../", 1+strings.Count(last.RepoPath, "/")))
		if last.RepoPath == "." {
			top, _ = filepath.Abs(last.Dir)
		}
	}
	var dirs []string
	for _, given := range l.Operands {
		dir := path.Clean(filepath.ToSlash(given))
		if absolute, _ := filepath.Abs(given); top != "" && exists(absolute) && fs.ValidPath(shortest(top, absolute)) {
			dir = shortest(top, absolute)
		}
		if !fs.ValidPath(dir) || dir == "." {
			return fmt.Errorf("--operands %s: give a folder from the top of the repository or release, without leaving it", given)
		}
		if !slices.Contains(dirs, dir) {
			dirs = append(dirs, dir)
		}
	}
	l.Operands = dirs
	return nil
}

func exists(name string) bool {
	_, err := os.Stat(name)
	return err == nil
}

// addOperands gives each release its assets, and says which have none.
func (l *loader) addOperands(h *history.History) error {
	if len(l.Operands) == 0 {
		l.followHandOvers(h)
		return nil
	}
	for _, dir := range l.Operands {
		if !l.assetDirs[dir] {
			return fmt.Errorf("--operands %s: no release has manifests there (%s); name the folder from the top of the repository or release", dir, medium.Brief(h.Names()))
		}
	}
	var lacking []string
	for _, r := range h.Releases {
		assets := l.assets[r]
		if assets == nil {
			lacking = append(lacking, r.Name)
			continue
		}
		// The image may get some of its manifests from among the assets.
		assets.Manifests = slices.DeleteFunc(assets.Manifests, func(m history.Manifest) bool { return hasFile(r, m.File) })
		payload.AddOperands(r, assets)
	}
	if len(lacking) > 0 {
		h.Notices = append(h.Notices, fmt.Sprintf("There are no assets in %s. If they moved, give each place with --operands.", medium.Brief(lacking)))
	}
	return nil
}

func hasFile(r *history.Release, file string) bool {
	return slices.ContainsFunc(r.Manifests, func(m history.Manifest) bool { return m.File == file })
}

// followHandOvers takes from the usual folders of assets only the objects that have left the payload, which would otherwise look like orphans.
func (l *loader) followHandOvers(h *history.History) {
	if len(l.assetDirs) == 0 {
		return
	}
	lastIn := map[object.ID]*history.Release{}
	for _, r := range h.Releases {
		for _, m := range r.Manifests {
			lastIn[m.Object.ID()] = r
		}
		assets, handedOver := cmp.Or(l.assets[r], &history.Release{}), &history.Release{}
		for _, m := range assets.Manifests {
			if last := lastIn[m.Object.ID()]; last != nil && last != r {
				handedOver.Manifests = append(handedOver.Manifests, m)
			}
		}
		for _, asset := range assets.Partial {
			if slices.ContainsFunc(slices.Collect(maps.Keys(lastIn)), func(id object.ID) bool {
				return lastIn[id] != r && slices.Contains(asset.Kinds, id.Kind) && slices.Contains(asset.Names, id.Name)
			}) {
				handedOver.Partial = append(handedOver.Partial, asset)
			}
		}
		payload.AddOperands(r, handedOver)
	}
	h.Notices = append(h.Notices, fmt.Sprintf("Of the assets that the operator applies itself, only those that once were in the payload are replayed. For all, add --operands %s.",
		strings.Join(slices.Sorted(maps.Keys(l.assetDirs)), " --operands ")))
}
