// Package vfs presents files that are not on disk, such as a git tree or an
// archive, as an fs.FS whose symbolic links cannot lead outside it.
package vfs

import (
	"errors"
	"io"
	"io/fs"
	"path"
	"strings"
)

// Node is a file, folder or symbolic link. It is safe for concurrent use.
type Node interface {
	// Type is 0, fs.ModeDir or fs.ModeSymlink.
	Type() fs.FileMode
	Size() (int64, error)
	// Open reads a file's content or a link's target.
	Open() (io.ReadCloser, error)
	// Children returns a folder's entries by name, for reading only.
	Children() (map[string]Node, error)
}

// ErrEscapes reports a path that leads outside its root.
var ErrEscapes = errors.New("path escapes from its root")

const (
	maxLinks      = 40
	maxLinkLength = 4096
)

// FS is the tree under Root.
type FS struct{ Root Node }

// Open implements fs.FS.
func (f FS) Open(name string) (fs.File, error) {
	info, err := f.stat("open", name, true)
	if err != nil {
		return nil, err
	}
	if info.IsDir() {
		return &folder{info: info}, nil
	}
	content, err := info.node.Open()
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: name, Err: err}
	}
	return file{info, content}, nil
}

// Stat implements fs.StatFS.
func (f FS) Stat(name string) (fs.FileInfo, error) { return asFileInfo(f.stat("stat", name, true)) }

// Lstat implements fs.ReadLinkFS.
func (f FS) Lstat(name string) (fs.FileInfo, error) { return asFileInfo(f.stat("lstat", name, false)) }

// ReadLink implements fs.ReadLinkFS.
func (f FS) ReadLink(name string) (string, error) {
	info, err := f.stat("readlink", name, false)
	if err != nil {
		return "", err
	}
	if info.node.Type() != fs.ModeSymlink {
		return "", &fs.PathError{Op: "readlink", Path: name, Err: fs.ErrInvalid}
	}
	return target(info.node)
}

func (f FS) stat(op, name string, follow bool) (info, error) {
	node, err := f.Find(name, follow)
	if err != nil {
		return info{}, &fs.PathError{Op: op, Path: name, Err: err}
	}
	return describe(path.Base(name), node)
}

// Find returns the node at a path. It follows a link in the last place only if asked to.
func (f FS) Find(name string, follow bool) (Node, error) {
	if !fs.ValidPath(name) {
		return nil, fs.ErrInvalid
	}
	trail, rest, links := []Node{f.Root}, strings.Split(name, "/"), 0
	for len(rest) > 0 {
		step := rest[0]
		rest = rest[1:]
		switch step {
		case "", ".":
			continue
		case "..":
			trail = trail[:len(trail)-1]
			if len(trail) == 0 {
				return nil, ErrEscapes
			}
			continue
		}
		next, err := child(trail[len(trail)-1], step)
		if err != nil {
			return nil, err
		}
		if next.Type() != fs.ModeSymlink || len(rest) == 0 && !follow {
			trail = append(trail, next)
			continue
		}
		to, err := target(next)
		switch links++; {
		case err != nil:
			return nil, err
		case links > maxLinks:
			return nil, errors.New("too many levels of symbolic links")
		case path.IsAbs(to):
			return nil, ErrEscapes
		}
		rest = append(strings.Split(to, "/"), rest...)
	}
	return trail[len(trail)-1], nil
}

func child(parent Node, name string) (Node, error) {
	if parent.Type() != fs.ModeDir {
		return nil, fs.ErrNotExist
	}
	children, err := parent.Children()
	if err == nil && children[name] == nil {
		err = fs.ErrNotExist
	}
	return children[name], err
}

func target(link Node) (string, error) {
	content, err := link.Open()
	if err != nil {
		return "", err
	}
	defer content.Close()
	text, err := io.ReadAll(io.LimitReader(content, maxLinkLength))
	return string(text), err
}
