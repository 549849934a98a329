package gitrepo

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-git/go-billy/v5"
	"github.com/go-git/go-billy/v5/osfs"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/cache"
	"github.com/go-git/go-git/v5/storage/filesystem"
)

// storage is a repository's own objects and refs, with the objects that it borrows.
// Left to itself, go-git reads the index of a borrowed store again for every object.
type storage struct {
	*filesystem.Storage
	borrowed []*filesystem.Storage
}

func openStorage(files billy.Filesystem, objectsDir string) *storage {
	objects := cache.NewObjectLRU(32 * cache.MiByte)
	open := func(files billy.Filesystem) *filesystem.Storage {
		return filesystem.NewStorageWithOptions(packFolder{files}, objects, filesystem.Options{KeepDescriptors: true})
	}
	s := &storage{Storage: open(files)}
	for dirs, i := []string{objectsDir}, 0; i < len(dirs); i++ {
		listed, _ := os.ReadFile(filepath.Join(dirs[i], "info", "alternates"))
		for line := range strings.Lines(string(listed)) {
			if dir := resolve(dirs[i], line); line[0] != '#' && !slices.Contains(dirs, dir) {
				dirs, s.borrowed = append(dirs, dir), append(s.borrowed, open(osfs.New(filepath.Dir(dir))))
			}
		}
	}
	return s
}

// search asks each store in turn, until one has the object.
func search[T any](s *storage, ask func(*filesystem.Storage) (T, error)) (T, error) {
	found, err := ask(s.Storage)
	for _, other := range s.borrowed {
		if errors.Is(err, plumbing.ErrObjectNotFound) {
			found, err = ask(other)
		}
	}
	return found, err
}

func (s *storage) EncodedObject(kind plumbing.ObjectType, hash plumbing.Hash) (plumbing.EncodedObject, error) {
	return search(s, func(in *filesystem.Storage) (plumbing.EncodedObject, error) { return in.EncodedObject(kind, hash) })
}

func (s *storage) EncodedObjectSize(hash plumbing.Hash) (int64, error) {
	return search(s, func(in *filesystem.Storage) (int64, error) { return in.EncodedObjectSize(hash) })
}

func (s *storage) Close() error {
	err := s.Storage.Close()
	for _, other := range s.borrowed {
		err = errors.Join(err, other.Close())
	}
	return err
}

// packFolder shows go-git the packs that 'git maintenance' names loose-*, under
// the only name that it knows, and hides the list of borrowed stores.
type packFolder struct{ billy.Filesystem }

func (f packFolder) ReadDir(dir string) ([]fs.FileInfo, error) {
	files, err := f.Filesystem.ReadDir(dir)
	for i, file := range files {
		if rest, isLoose := strings.CutPrefix(file.Name(), "loose-"); isLoose && dir == filepath.Join("objects", "pack") {
			files[i] = renamed{file, "pack-" + rest}
		}
	}
	return files, err
}

func (f packFolder) Open(name string) (billy.File, error) {
	if name == filepath.Join("objects", "info", "alternates") {
		return nil, fs.ErrNotExist
	}
	file, err := f.Filesystem.Open(name)
	if rest, isPack := strings.CutPrefix(name, filepath.Join("objects", "pack", "pack-")); isPack && errors.Is(err, fs.ErrNotExist) {
		return f.Filesystem.Open(filepath.Join("objects", "pack", "loose-"+rest))
	}
	return file, err
}

type renamed struct {
	fs.FileInfo
	name string
}

func (r renamed) Name() string { return r.name }
