package kustomize

import (
	"cmp"
	"errors"
	"io/fs"
	"path"
	"path/filepath"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/vestige-k8s/vestige/internal/core/manifest"
	"github.com/vestige-k8s/vestige/internal/source/medium"
	"github.com/vestige-k8s/vestige/internal/source/tree"
	"github.com/vestige-k8s/vestige/internal/sys/vfs"
)

// localMount is where the tree appears. Were it at the top, a path with too many ".." would stop there and not fail.
const localMount = "/source"

// fileSystem shows kustomize the tree and what has been fetched for it, and notes every file that is read.
type fileSystem struct {
	// FileSystem is empty. It takes the calls that a build does not make.
	filesys.FileSystem
	remote Remote
	cache  *manifest.Cache
	// root is the release's folder.
	root    string
	mounts  map[string]mount
	fetched map[string]download
	inputs  inputs
	// schemas is nil if kustomize gets every file whole.
	schemas *schemas
	// setsSchema is true once a kustomization has chosen its own OpenAPI schema.
	setsSchema bool
	// fault is the first reason why a file was kept from kustomize.
	fault error
	// possibleFaults are the faults of files that may not be meant as manifests, such as patches.
	possibleFaults []*manifest.Error
}

// mount is a tree under a folder at the top.
type mount struct {
	medium.Files
	// url is "" for the release's own tree.
	url string
}

type download struct {
	// reference is the URL as it was written, and url is without its credentials.
	reference, url string
	data           []byte
}

func newFileSystem(t tree.Tree, remote Remote) *fileSystem {
	return &fileSystem{
		FileSystem: filesys.MakeEmptyDirInMemory(), remote: remote, cache: t.Cache, root: path.Join(localMount, t.Path(".")),
		mounts: map[string]mount{localMount: {Files: medium.Files{FS: t.FS}}}, fetched: map[string]download{},
	}
}

func (f *fileSystem) close() {
	for _, m := range f.mounts {
		m.Free()
	}
}

// split returns the mount that holds a path, its folder, and the path inside it.
func (f *fileSystem) split(name string) (m mount, at, inside string, err error) {
	top, inside, _ := strings.Cut(strings.TrimPrefix(path.Clean(filepath.ToSlash(name)), "/"), "/")
	m, ok := f.mounts["/"+top]
	if !ok {
		return m, "", "", vfs.ErrEscapes
	}
	return m, "/" + top, cmp.Or(inside, "."), nil
}

// CleanedAbs follows links, as kustomize's check that a file lies under its kustomization relies on that.
func (f *fileSystem) CleanedAbs(name string) (filesys.ConfirmedDir, string, error) {
	if _, ok := f.download(filepath.ToSlash(name)); ok {
		return filesys.ConfirmedDir(filepath.Dir(name)), filepath.Base(name), nil
	}
	m, at, inside, err := f.split(name)
	if err != nil {
		return "", "", err
	}
	info, err := fs.Stat(m.FS, inside)
	if err != nil {
		return "", "", tree.Fault(f.label(name), err)
	}
	resolved := filepath.FromSlash(path.Join(at, followLinks(m.FS, inside)))
	if info.IsDir() {
		return filesys.ConfirmedDir(resolved), "", nil
	}
	return filesys.ConfirmedDir(filepath.Dir(resolved)), filepath.Base(resolved), nil
}

// followLinks resolves a path that Stat has accepted, and so has no loop.
func followLinks(fsys fs.FS, name string) string {
	resolved := "."
	for rest := strings.Split(name, "/"); len(rest) > 0; {
		next := path.Join(resolved, rest[0])
		rest = rest[1:]
		if target, err := fs.ReadLink(fsys, next); err == nil {
			rest = append(strings.Split(target, "/"), rest...)
			if path.IsAbs(target) {
				resolved = "."
			}
		} else {
			resolved = next
		}
	}
	return resolved
}

func (f *fileSystem) Exists(name string) bool {
	_, _, err := f.CleanedAbs(name)
	return err == nil
}

func (f *fileSystem) IsDir(name string) bool {
	_, file, err := f.CleanedAbs(name)
	return err == nil && file == ""
}

func (f *fileSystem) ReadFile(name string) ([]byte, error) {
	name = filepath.ToSlash(name)
	data, err := f.content(name)
	if err != nil {
		return nil, err
	}
	label, isKustomization := f.label(name), IsFileName(path.Base(name))
	if isKustomization || manifest.HasExtension(name) {
		data = manifest.UTF8(data)
	}
	if isKustomization {
		f.inputs.kustomizations = append(f.inputs.kustomizations, kustomization{label, string(data)})
		data, err = f.rewrite(path.Dir(name), label, f.schemas.hide(name, data, nil))
	} else {
		var file *manifest.File
		file, err = f.note(label, data)
		data = f.schemas.hide(name, data, file)
	}
	f.fault = cmp.Or(f.fault, err)
	return data, err
}

func (f *fileSystem) content(name string) ([]byte, error) {
	if fetched, ok := f.download(name); ok {
		return fetched.data, nil
	}
	m, _, inside, err := f.split(name)
	if err != nil {
		return nil, err
	}
	return m.Tree().ReadFile(inside)
}

// note keeps a file's objects for tracing, and returns them if it has any. It refuses a file beyond the limits, whatever its name, since kustomize has none.
func (f *fileSystem) note(label string, data []byte) (*manifest.File, error) {
	file, err := f.cache.Parse(label, data)
	if err == nil && !file.Skipped {
		f.inputs.docs = append(f.inputs.docs, file.Docs...)
		return file, nil
	}
	syntaxErr := manifest.Check(label, data)
	if manifest.BeyondLimit(syntaxErr) {
		return nil, syntaxErr
	}
	if fault, ok := errors.AsType[*manifest.Error](cmp.Or(syntaxErr, err)); ok {
		f.possibleFaults = append(f.possibleFaults, fault)
	}
	return nil, nil
}

// label names a file from the release's root, or by its URL.
func (f *fileSystem) label(name string) string {
	if fetched, ok := f.download(name); ok {
		return fetched.url
	}
	switch m, at, inside, _ := f.split(name); {
	case m.url != "":
		return m.url + "//" + inside
	case at == overlayMount:
		return OverlayFile
	}
	relative, _ := filepath.Rel(f.root, name)
	return filepath.ToSlash(relative)
}
