// Package directory is the medium of folders: a history with a subfolder, a
// rendered file or an archive for each release.
package directory

import (
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"

	"github.com/vestige-k8s/vestige/internal/source/medium"
	"github.com/vestige-k8s/vestige/internal/source/tree"
)

// History is a folder, on disk or in an archive, that may hold releases.
type History struct {
	Tree tree.Tree
	// Dir is the folder on disk; "" if it is not there.
	Dir string
	// Series chooses among the products that one folder keeps releases of.
	Series []string
}

// List names the releases directly under the folder. There are none if it is itself one release.
func (h History) List(context.Context) (medium.Listing, error) {
	l, err := readLayout(h.Tree, h.Series)
	if err != nil {
		return medium.Listing{}, err
	}
	var listing medium.Listing
	for _, c := range l.releases {
		entry := medium.Entry{Name: c.release(), Origin: path.Join(h.Tree.Origin, c.name), Dir: h.Dir}
		entry.Open = func(context.Context) (medium.Files, error) { return medium.At(h.Tree.FS, h.Tree.Path(c.name)) }
		if h.Dir != "" {
			// Releases are read side by side, so each gets a disk of its own.
			entry.Open = Opener(h.Dir, c.name)
			if c.isDir {
				entry.Dir = filepath.Join(h.Dir, c.name)
			}
		}
		listing.Entries = append(listing.Entries, entry)
	}
	if len(l.strays) > 0 {
		listing.Notices = []string{fmt.Sprintf("Left out of %s, as not named like a version: %s.", h.Tree.Origin, medium.Brief(l.strays))}
	}
	return listing, nil
}

// Entry returns the folder or file at path. It has a name only if path ends in a version.
func Entry(path string) (medium.Entry, error) {
	info, err := os.Stat(path)
	if err != nil {
		return medium.Entry{}, tree.Fault(path, err)
	}
	absolute, err := filepath.Abs(path)
	if err != nil {
		return medium.Entry{}, err
	}
	path = filepath.Clean(path)
	c := child{filepath.Base(absolute), info.IsDir()}
	if c.isDir {
		return medium.Entry{Name: c.release(), Origin: path, Dir: path, Open: Opener(path, ".")}, nil
	}
	// The user chose this file, so it may be a link to anywhere.
	target, err := filepath.EvalSymlinks(path)
	if err != nil || !info.Mode().IsRegular() {
		return medium.Entry{}, fmt.Errorf("%s: not a folder or a regular file; save the text in a file first", path)
	}
	dir := filepath.Dir(target)
	return medium.Entry{Name: c.release(), Origin: path, Dir: dir, Open: Opener(dir, filepath.Base(target))}, nil
}

// NameOf returns the release that a file's name stands for, or "".
func NameOf(file string) string { return child{name: file}.release() }

// OpenWithSurroundings opens a folder as a release that may refer to any other on its volume.
func OpenWithSurroundings(dir string) (medium.Files, error) {
	absolute, err := filepath.Abs(dir)
	if err == nil {
		absolute, err = filepath.EvalSymlinks(absolute)
	}
	if err != nil {
		return medium.Files{}, err
	}
	top := filepath.VolumeName(absolute) + string(filepath.Separator)
	return medium.Files{FS: os.DirFS(top), Root: filepath.ToSlash(absolute[len(top):])}, nil
}

// Opener opens the folder or file at name, under a folder on disk that nothing may lead out of.
func Opener(dir, name string) func(context.Context) (medium.Files, error) {
	return func(context.Context) (medium.Files, error) {
		root, err := openDisk(dir)
		if err != nil {
			return medium.Files{}, tree.Fault(dir, err)
		}
		files, err := medium.At(root, name)
		if err != nil {
			root.Close()
			return medium.Files{}, err
		}
		files.Close = root.Close
		return files, nil
	}
}
