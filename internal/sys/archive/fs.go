package archive

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"

	"github.com/vestige-k8s/vestige/internal/sys/vfs"
)

// maxInMemory is how much of one archive is held in memory. The rest goes to a temporary file.
const maxInMemory = 64 << 20

// FS is an unpacked archive. Once filled, it is safe for concurrent use until Close.
type FS struct {
	vfs.FS
	top *node

	held      int64
	spill     *os.File
	spillSize int64
	// layers were laid over this one, and keep their own content.
	layers []*FS
}

// NewFS returns an empty FS, for Add to fill.
func NewFS() *FS {
	top := newFolder()
	return &FS{FS: vfs.FS{Root: top}, top: top}
}

// Unpack reads a whole zip or tar archive.
func Unpack(ctx context.Context, r *io.SectionReader) (*FS, error) {
	f := NewFS()
	if err := new(Walker).Walk(ctx, r, f.Add); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

// UnpackFile reads the whole archive that is a file in fsys.
func UnpackFile(ctx context.Context, fsys fs.FS, name string) (*FS, error) {
	file, err := fsys.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if at, ok := file.(io.ReaderAt); ok {
		return Unpack(ctx, io.NewSectionReader(at, 0, info.Size()))
	}
	copied := NewFS()
	defer copied.Close()
	content, err := copied.store(info.Size(), file)
	if err != nil {
		return nil, err
	}
	return Unpack(ctx, content)
}

// Add is a Visit that stores the entry, in the place of any earlier one of its name.
func (f *FS) Add(entry Entry, content io.Reader) error {
	parent, name := f.folder(path.Dir(entry.Name)), path.Base(entry.Name)
	switch entry.Type {
	case fs.ModeDir:
		f.folder(entry.Name)
	case fs.ModeSymlink:
		parent.children[name] = &node{kind: fs.ModeSymlink, content: io.NewSectionReader(strings.NewReader(entry.Link), 0, int64(len(entry.Link)))}
	default:
		stored, err := f.store(entry.Size, content)
		if err != nil {
			return fmt.Errorf("%s: %w", entry.Name, err)
		}
		parent.children[name] = &node{content: stored}
	}
	return nil
}

// Remove drops a file or a whole folder, as a layer's whiteout does; "." drops everything.
func (f *FS) Remove(name string) {
	if name == "." {
		clear(f.top.children)
	} else if parent, err := f.Find(path.Dir(name), false); err == nil {
		children, _ := parent.Children()
		delete(children, path.Base(name))
	}
}

// Overlay lays another FS over this one, which then owns it.
func (f *FS) Overlay(layer *FS) {
	f.layers = append(f.layers, layer)
	f.top.overlay(layer.top)
}

func (n *node) overlay(upper *node) {
	for name, child := range upper.children {
		if lower, _ := n.children[name].(*node); lower != nil && lower.kind.IsDir() && child.Type().IsDir() {
			lower.overlay(child.(*node))
		} else {
			n.children[name] = child
		}
	}
}

// Close frees the temporary files, if there are any.
func (f *FS) Close() error {
	var err error
	for _, layer := range f.layers {
		err = errors.Join(err, layer.Close())
	}
	if f.spill == nil {
		return err
	}
	err = errors.Join(err, f.spill.Close())
	_ = os.Remove(f.spill.Name()) // Already gone, except on Windows.
	return err
}

// folder returns the folder at a path, making it if need be. It never follows a link.
func (f *FS) folder(name string) *node {
	at := f.top
	if name == "." {
		return at
	}
	for step := range strings.SplitSeq(name, "/") {
		next, _ := at.children[step].(*node)
		if next == nil || next.kind != fs.ModeDir {
			next = newFolder()
			at.children[step] = next
		}
		at = next
	}
	return at
}

func (f *FS) store(size int64, content io.Reader) (*io.SectionReader, error) {
	if f.held+size <= maxInMemory {
		f.held += size
		data := bytes.NewBuffer(make([]byte, 0, size+bytes.MinRead))
		_, err := data.ReadFrom(content)
		return io.NewSectionReader(bytes.NewReader(data.Bytes()), 0, int64(data.Len())), damaged(err)
	}
	if f.spill == nil {
		var err error
		if f.spill, err = os.CreateTemp("", "vestige-archive-"); err != nil {
			return nil, err
		}
		_ = os.Remove(f.spill.Name()) // So that a kill leaves nothing; Windows refuses, and Close tries again.
	}
	written, err := io.Copy(f.spill, content)
	f.spillSize += written
	return io.NewSectionReader(f.spill, f.spillSize-written, written), err
}

type node struct {
	kind     fs.FileMode
	content  *io.SectionReader
	children map[string]vfs.Node
}

func newFolder() *node { return &node{kind: fs.ModeDir, children: map[string]vfs.Node{}} }

func (n *node) Type() fs.FileMode                      { return n.kind }
func (n *node) Children() (map[string]vfs.Node, error) { return n.children, nil }

func (n *node) Size() (int64, error) {
	if n.content == nil {
		return 0, nil
	}
	return n.content.Size(), nil
}

func (n *node) Open() (io.ReadCloser, error) {
	return io.NopCloser(io.NewSectionReader(n.content, 0, n.content.Size())), nil
}
