package vfs

import (
	"errors"
	"io"
	"io/fs"
	"maps"
	"slices"
	"time"
)

// entry is a node with its name. It leaves the size, which may be dear to find, until Info is called.
type entry struct {
	name string
	node Node
}

func (e entry) Name() string               { return e.name }
func (e entry) IsDir() bool                { return e.node.Type().IsDir() }
func (e entry) Type() fs.FileMode          { return e.node.Type() }
func (e entry) Info() (fs.FileInfo, error) { return asFileInfo(describe(e.name, e.node)) }

type info struct {
	entry
	size int64
}

func describe(name string, node Node) (info, error) {
	size, err := node.Size()
	return info{entry{name, node}, size}, err
}

func asFileInfo(i info, err error) (fs.FileInfo, error) {
	if err != nil {
		return nil, err
	}
	return i, nil
}

func (i info) Size() int64        { return i.size }
func (i info) Mode() fs.FileMode  { return i.Type() | 0o555 }
func (i info) ModTime() time.Time { return time.Time{} }
func (i info) Sys() any           { return nil }

type file struct {
	info info
	io.ReadCloser
}

func (f file) Stat() (fs.FileInfo, error) { return f.info, nil }

type folder struct {
	info info
	// unread is nil until the first ReadDir.
	unread []fs.DirEntry
}

func (f *folder) Stat() (fs.FileInfo, error) { return f.info, nil }
func (f *folder) Close() error               { return nil }

func (f *folder) Read([]byte) (int, error) {
	return 0, &fs.PathError{Op: "read", Path: f.info.name, Err: errors.New("is a directory")}
}

func (f *folder) ReadDir(n int) ([]fs.DirEntry, error) {
	if f.unread == nil {
		children, err := f.info.node.Children()
		if err != nil {
			return nil, err
		}
		f.unread = make([]fs.DirEntry, 0, len(children))
		for _, name := range slices.Sorted(maps.Keys(children)) {
			f.unread = append(f.unread, entry{name, children[name]})
		}
	}
	if n > 0 && len(f.unread) == 0 {
		return nil, io.EOF
	}
	if n <= 0 || n > len(f.unread) {
		n = len(f.unread)
	}
	batch := f.unread[:n:n]
	f.unread = f.unread[n:]
	return batch, nil
}
