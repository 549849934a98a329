package edit

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/vestige-k8s/vestige/internal/core/manifest"
	"github.com/vestige-k8s/vestige/internal/core/object"
)

// ReadFunc reads a file by its slash-separated name in a folder.
type ReadFunc func(name string) ([]byte, error)

// Folder gathers edits to the files of one release. It writes nothing.
type Folder struct {
	dir   string
	read  ReadFunc
	files map[string]*File
	added map[string][]object.Object
}

// NewFolder starts with no edits. The folder's path, dir, is only for naming its files.
func NewFolder(dir string, read ReadFunc) *Folder {
	return &Folder{dir, read, map[string]*File{}, map[string][]object.Object{}}
}

func (d *Folder) path(name string) string { return filepath.Join(d.dir, filepath.FromSlash(name)) }

// Generated reports whether an object comes from a template or a build, and so has no text of its own.
func Generated(doc manifest.Doc) bool { return doc.Origin != nil || doc.Node() == nil }

// Set is File.Set, in the files that the objects were read from.
func (d *Folder) Set(settings ...Setting) error {
	byFile := map[string][]Setting{}
	for _, s := range settings {
		if Generated(s.Doc) {
			return fmt.Errorf("%s is generated from a template, which vestige does not edit", s.Doc.Object.ID())
		}
		byFile[s.Doc.File] = append(byFile[s.Doc.File], s)
	}
	for _, name := range slices.Sorted(maps.Keys(byFile)) {
		file, err := d.open(name)
		if err != nil {
			return err
		}
		if err := file.Set(byFile[name]...); err != nil {
			return err
		}
	}
	return nil
}

func (d *Folder) open(name string) (*File, error) {
	if d.files[name] == nil {
		data, err := d.read(name)
		if err != nil {
			return nil, err
		}
		file, err := Open(d.path(name), data)
		if err != nil {
			return nil, err
		}
		d.files[name] = file
	}
	return d.files[name], nil
}

// Add puts an object in a new file, after any that was added to it before.
func (d *Folder) Add(name string, o object.Object) { d.added[name] = append(d.added[name], o) }

// Changes returns the files that differ: edited ones and then new ones, each in name order.
func (d *Folder) Changes() ([]Change, error) {
	var changes []Change
	for _, name := range slices.Sorted(maps.Keys(d.files)) {
		change, err := d.files[name].Change()
		if err != nil {
			return nil, err
		}
		changes = append(changes, change)
	}
	for _, name := range slices.Sorted(maps.Keys(d.added)) {
		text, err := Stream(d.added[name])
		if err != nil {
			return nil, err
		}
		changes = append(changes, Change{Path: d.path(name), After: text})
	}
	return slices.DeleteFunc(changes, Change.Empty), nil
}

// Stream writes objects as YAML documents.
func Stream(objects []object.Object) ([]byte, error) {
	var stream []byte
	for i, o := range objects {
		text, err := block(o, 2)
		if err != nil {
			return nil, err
		}
		if i > 0 {
			stream = append(stream, "---\n"...)
		}
		stream = append(stream, text...)
	}
	return stream, nil
}

// Changes joins the changes of several folders. A file that two of them hold is listed once.
func Changes(folders []*Folder) ([]Change, error) {
	var all []Change
	listed := map[string]bool{}
	for _, folder := range folders {
		changes, err := folder.Changes()
		if err != nil {
			return nil, err
		}
		for _, change := range changes {
			if !listed[change.Path] {
				all, listed[change.Path] = append(all, change), true
			}
		}
	}
	return all, nil
}
