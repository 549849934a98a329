// Package medium defines what every place that keeps releases has in common. A
// medium lists releases cheaply, and yields the files of those that are asked for.
package medium

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"strings"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/source/tree"
)

// Medium is a directory, a git repository, a chart repository or the like.
type Medium interface {
	// List names the releases without reading them.
	List(context.Context) (Listing, error)
}

// Listing is what a medium holds.
type Listing struct {
	Entries []Entry
	// Notices tell the user what was left out.
	Notices []string
	// Unread is what the medium should hold and does not.
	Unread []finding.Unread
}

// Entry is one release that has not been read yet.
type Entry struct {
	// Name is "" if only the release's own files can tell its version.
	Name string
	// Origin says where the release is, for messages.
	Origin string
	// Dir, RepoPath, WorkingTree, Unmerged and Date are as in history.Release.
	Dir, RepoPath string
	WorkingTree   bool
	Unmerged      bool
	Date          int64
	// Follows is as in history.Release.
	Follows string
	// Component marks an OpenShift operator's manifests, which are a payload even in a release that bears no mark of one.
	Component bool
	// CheckedOut marks a tag on the working tree's commit.
	CheckedOut bool
	// Previous, unless nil, replaces the hops that the release's own files declare.
	Previous []string
	// PreRelease marks a tag or published version that is read only if asked for.
	PreRelease bool
	// Open yields the files. Entries may be opened concurrently.
	Open func(context.Context) (Files, error)
}

// Files is the content of one release.
type Files struct {
	// FS lets nothing reach outside its root.
	FS fs.FS
	// Root is the release's folder in FS; "" is the top.
	Root string
	// File, if set, is the one file in Root that makes the release.
	File string
	// Close, if set, frees FS once the release has been read.
	Close func() error
}

// At returns the release that is the folder or file at name in fsys.
func At(fsys fs.FS, name string) (Files, error) {
	info, err := fs.Stat(fsys, name)
	if err != nil {
		return Files{}, tree.Fault(name, err)
	}
	if info.IsDir() {
		return Files{FS: fsys, Root: name}, nil
	}
	return Files{FS: fsys, Root: path.Dir(name), File: path.Base(name)}, nil
}

// Inside returns what lies at the first of the paths that exists in the release. If it fails, it frees the files.
func (f Files) Inside(paths []string) (Files, error) {
	name, err := FirstOf(f.FS, cmp.Or(f.Root, "."), paths)
	if name == "" {
		err = fmt.Errorf("it has no %s", strings.Join(paths, " or "))
	}
	if err != nil {
		f.Free()
		return Files{}, err
	}
	inside, err := At(f.FS, path.Join(f.Root, name))
	inside.Close = f.Close
	return inside, err
}

// Lend is an Entry's Open for files that are already open, and that their owner closes.
func (f Files) Lend(context.Context) (Files, error) {
	f.Close = nil
	return f, nil
}

// Free lets go of the files. They were only read, so a failure to close them loses nothing.
func (f Files) Free() {
	if f.Close != nil {
		_ = f.Close()
	}
}

// Tree returns the files as a format reads them, but for the name and the cache.
func (f Files) Tree() tree.Tree { return tree.Tree{FS: f.FS, Root: f.Root} }

// CleanPaths checks the values of --path, and returns them as an fs.FS wants them. The default is the top.
func CleanPaths(paths []string) ([]string, error) {
	var clean []string
	for _, given := range paths {
		name := path.Clean(filepath.ToSlash(given))
		if !fs.ValidPath(name) {
			return nil, fmt.Errorf("--path %s: give a path from the top of the repository or release, without leaving it", given)
		}
		clean = append(clean, name)
	}
	if clean == nil {
		return []string{"."}, nil
	}
	return clean, nil
}

// FirstOf returns the first of the paths that exists under root, or "". A path that cannot be read is an error.
func FirstOf(fsys fs.FS, root string, paths []string) (string, error) {
	for _, name := range paths {
		if _, err := fs.Stat(fsys, path.Join(root, name)); err == nil {
			return name, nil
		} else if !errors.Is(err, fs.ErrNotExist) {
			return name, tree.Fault(name, err)
		}
	}
	return "", nil
}
