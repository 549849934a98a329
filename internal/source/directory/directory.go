// Package directory is the medium of files on disk: one release, or a history
// with a folder or file for each release.
package directory

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/vestige-k8s/vestige/internal/manifest"
	"github.com/vestige-k8s/vestige/internal/source/medium"
	"github.com/vestige-k8s/vestige/internal/source/tree"
)

// Directory is a folder or file on disk.
type Directory struct {
	// Path is as the user gave it.
	Path string
	// Series chooses among the products that one folder keeps releases of.
	Series []string
	// Packaged reports whether a folder is a release by its own marks, as a chart is, whatever lies in it.
	Packaged func(tree.Tree) bool
	// Cache keeps the files that are parsed to tell what the folder is.
	Cache *manifest.Cache
}

// List names the releases in a history, or the one release that the path is.
func (d Directory) List(context.Context) (medium.Listing, error) {
	listing, err := d.History()
	if err == nil && len(listing.Entries) == 0 {
		var entry medium.Entry
		entry, err = Release(d.Path)
		listing.Entries = []medium.Entry{entry}
	}
	return listing, err
}

// History names the releases directly under the path; there are none if it is itself a release.
func (d Directory) History() (medium.Listing, error) {
	if info, err := os.Stat(d.Path); err != nil {
		return medium.Listing{}, tree.Fault(d.Path, err)
	} else if !info.IsDir() {
		return medium.Listing{}, nil
	}
	root, err := os.OpenRoot(d.Path)
	if err != nil {
		return medium.Listing{}, tree.Fault(d.Path, err)
	}
	defer root.Close()
	t := tree.Tree{FS: root.FS(), Origin: d.Path, Cache: d.Cache}
	if d.Packaged(t) {
		return medium.Listing{}, nil
	}
	l, err := readLayout(t, d.Series)
	if err != nil {
		return medium.Listing{}, err
	}
	var listing medium.Listing
	for _, c := range l.releases {
		listing.Entries = append(listing.Entries, childEntry(d.Path, c))
	}
	if len(l.strays) > 0 {
		listing.Notices = []string{fmt.Sprintf("left out of %s, as not named like a version: %s", d.Path, medium.Brief(l.strays))}
	}
	return listing, nil
}

// Release returns the folder or file at path as one release, which has a name only if path ends in a version.
func Release(path string) (medium.Entry, error) {
	info, err := os.Stat(path)
	if err != nil {
		return medium.Entry{}, tree.Fault(path, err)
	}
	absolute, err := filepath.Abs(path)
	if err != nil {
		return medium.Entry{}, err
	}
	c := child{filepath.Base(absolute), info.IsDir()}
	entry := medium.Entry{Name: c.release(), Origin: filepath.Clean(path), Dir: filepath.Clean(path), Open: Opener(path, "", "")}
	if !c.isDir {
		// The user chose this file, so it may be a link to anywhere.
		target, err := filepath.EvalSymlinks(path)
		if err != nil {
			return medium.Entry{}, tree.Fault(path, err)
		}
		if filepath.Base(target) != c.name {
			path = target
		}
		entry.Dir, entry.Open = filepath.Dir(path), Opener(filepath.Dir(target), "", filepath.Base(target))
	}
	return entry, nil
}

func childEntry(dir string, c child) medium.Entry {
	path := filepath.Join(dir, c.name)
	if c.isDir {
		return medium.Entry{Name: c.release(), Origin: path, Dir: path, Open: Opener(dir, c.name, "")}
	}
	return medium.Entry{Name: c.release(), Origin: path, Dir: filepath.Clean(dir), Open: Opener(dir, "", c.name)}
}

// Opener opens a release that lies at root, or is one file there, under a folder that nothing may lead out of.
func Opener(dir, root, file string) func(context.Context) (medium.Files, error) {
	return func(context.Context) (medium.Files, error) {
		jail, err := os.OpenRoot(dir)
		if err != nil {
			return medium.Files{}, tree.Fault(dir, err)
		}
		return medium.Files{FS: jail.FS(), Root: root, File: file, Close: jail.Close}, nil
	}
}
