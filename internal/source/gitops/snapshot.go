package gitops

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"io/fs"
	"maps"
	"path"
	"slices"

	"github.com/vestige-k8s/vestige/internal/core/manifest"
	"github.com/vestige-k8s/vestige/internal/source/gitrepo"
	"github.com/vestige-k8s/vestige/internal/source/kustomize"
	"github.com/vestige-k8s/vestige/internal/source/medium"
	"github.com/vestige-k8s/vestige/internal/source/tree"
	"github.com/vestige-k8s/vestige/internal/sys/vfs"
)

// snapshot is the repository at one commit, or on disk.
type snapshot struct {
	repository *Repository
	ctx        context.Context
	// commit is nil for the working tree.
	commit *gitrepo.Commit
	fsys   fs.FS
	files  map[string]*file
	// err is the first file that is there and cannot be read, as in a partial clone.
	err error

	// The rest is filled by index. includers holds, for a file or folder, the folders whose kustomization names it.
	names     []string
	includers map[string][]string
	pointers  []pointer
	// resolving holds the files whose Kustomizations are being built. Flux's own applies itself.
	resolving map[string]bool
	declared  map[string][]*Revision
}

func (r *Repository) snapshot(ctx context.Context, commit *gitrepo.Commit) *snapshot {
	s := &snapshot{
		repository: r, ctx: ctx, commit: commit, fsys: r.disk.FS,
		files: map[string]*file{}, resolving: map[string]bool{}, declared: map[string][]*Revision{},
	}
	if commit != nil {
		s.fsys = commit.Files
	}
	return s
}

// file returns nil unless there is a regular file of that name. Files of equal content are one.
func (s *snapshot) file(name string) *file {
	known, ok := s.files[name]
	if !ok {
		var node vfs.Node
		if s.commit != nil {
			node, _ = s.commit.Files.Find(name, true)
		}
		known = s.read(name, node)
	}
	return known
}

// read takes the file's node in a commit, which spares reading it again.
func (s *snapshot) read(name string, node vfs.Node) *file {
	r := s.repository
	f := r.byNode[node]
	if f == nil {
		info, err := fs.Stat(s.fsys, name)
		if err == nil && info.Mode().IsRegular() && info.Size() <= manifest.MaxFileSize {
			var data []byte
			data, err = tree.Tree{FS: s.fsys}.ReadFile(name)
			// A checkout may have other line endings than its commit.
			sum := sha256.Sum256(bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n")))
			if r.byContent[sum] == nil {
				r.byContent[sum] = newFile(data, &r.parsed)
			}
			f = r.byContent[sum]
		}
		if node != nil {
			r.byNode[node], s.err = f, cmp.Or(s.err, err)
		} else if errors.Is(err, fs.ErrPermission) {
			s.err = cmp.Or(s.err, err)
		}
	}
	s.files[name] = f
	return f
}

// index lists the manifests, and notes which kustomization and which of Flux's Kustomizations names what.
func (s *snapshot) index() {
	if s.includers != nil {
		return
	}
	s.includers = map[string][]string{}
	if s.commit != nil {
		s.listCommit(".", s.commit.Files.Root)
	} else {
		s.listDisk()
	}
	slices.Sort(s.names)
	for _, name := range s.names {
		if dir := path.Dir(name); kustomize.IsFileName(path.Base(name)) {
			for _, reference := range s.files[name].references() {
				if at := path.Join(dir, reference); !slices.Contains(s.includers[at], dir) {
					s.includers[at] = append(s.includers[at], dir)
				}
			}
		}
	}
	for _, name := range s.names {
		if s.files[name].hasPointers() {
			s.addPointers(name)
		}
	}
}

func isManifest(name string) bool {
	return manifest.HasExtension(name) || kustomize.IsFileName(path.Base(name))
}

func (s *snapshot) listCommit(dir string, node vfs.Node) {
	// Only a submodule fails here and not again where a file is read. Its files are another repository's.
	children, _ := node.Children()
	for base, child := range children {
		switch name := path.Join(dir, base); {
		case child.Type().IsDir() && base != "node_modules":
			s.listCommit(name, child)
		case child.Type().IsRegular() && isManifest(name) && s.read(name, child) != nil:
			s.names = append(s.names, name)
		}
	}
}

func (s *snapshot) listDisk() {
	_ = fs.WalkDir(s.fsys, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			if slices.ContainsFunc(s.repository.paths, func(dir string) bool { return medium.Within(name, dir) }) {
				s.err = cmp.Or(s.err, err)
			}
		case entry.IsDir() && name != "." && (entry.Name() == ".git" || entry.Name() == "node_modules" || exists(s.fsys, path.Join(name, ".git"))):
			return fs.SkipDir
		case entry.Type().IsRegular() && isManifest(name) && s.file(name) != nil:
			s.names = append(s.names, name)
		}
		return s.ctx.Err()
	})
}

// mentioning returns the manifests whose text has all the words.
func (s *snapshot) mentioning(words ...string) []string {
	s.index()
	return slices.DeleteFunc(slices.Clone(s.names), func(name string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return !bytes.Contains(s.files[name].data, []byte(word)) })
	})
}

// customAPIs returns the API versions, with and without their kinds, that the manifests use and Kubernetes lacks.
func (s *snapshot) customAPIs() []string {
	s.index()
	apis := map[string]bool{}
	for _, name := range s.names {
		for _, api := range s.files[name].customAPIs() {
			apis[api] = true
		}
	}
	return slices.Sorted(maps.Keys(apis))
}

// reads is the paths that a result depends on, whether or not they exist.
type reads map[string]bool

// sameIn reports whether two commits agree on all of them.
func (r reads) sameIn(a, b *gitrepo.Commit) bool {
	for name := range r {
		one, _ := a.Files.Find(name, true)
		other, _ := b.Files.Find(name, true)
		if one != other {
			return false
		}
	}
	return true
}

// notingFS notes what is opened, and what is looked for in vain.
type notingFS struct {
	fs.FS
	reads reads
}

func (f notingFS) Open(name string) (fs.File, error) {
	f.reads[name] = true
	return f.FS.Open(name)
}

func (f notingFS) Stat(name string) (fs.FileInfo, error) {
	info, err := fs.Stat(f.FS, name)
	if err != nil {
		f.reads[name] = true
	}
	return info, err
}

func (f notingFS) Lstat(name string) (fs.FileInfo, error) { return fs.Lstat(f.FS, name) }
func (f notingFS) ReadLink(name string) (string, error)   { return fs.ReadLink(f.FS, name) }

// tree returns the repository's files, and notes those that are used.
func (s *snapshot) tree(into reads) tree.Tree {
	return s.repository.reader.Tree(s.ctx, medium.Files{FS: notingFS{s.fsys, into}})
}
