package directory

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"sync"
)

// disk is an os.Root's FS that keeps the folder of the last file open. A Root
// walks a path one system call per folder, which for small files costs more than reading them.
type disk struct {
	fs.ReadLinkFS
	root *os.Root

	mutex sync.Mutex
	// folder is the Root of dir; nil if that could not be opened.
	dir    string
	folder *os.Root
}

func openDisk(dir string) (*disk, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	return &disk{ReadLinkFS: root.FS().(fs.ReadLinkFS), root: root}, nil
}

func (d *disk) Open(name string) (fs.File, error) { return nearby(d, name, fs.FS.Open) }

func (d *disk) Stat(name string) (fs.FileInfo, error) { return nearby(d, name, fs.Stat) }

// nearby tries a file in its own folder. The whole tree answers for a failure, such as a link that leaves the folder.
func nearby[T any](d *disk, name string, call func(fs.FS, string) (T, error)) (T, error) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if dir := path.Dir(name); dir != d.dir {
		_ = d.leave() // It was only read.
		d.dir = dir
		d.folder, _ = d.root.OpenRoot(dir)
	}
	if d.folder != nil && fs.ValidPath(name) {
		if result, err := call(d.folder.FS(), path.Base(name)); err == nil {
			return result, nil
		}
	}
	return call(d.ReadLinkFS, name)
}

func (d *disk) leave() error {
	if d.folder == nil {
		return nil
	}
	return d.folder.Close()
}

func (d *disk) Close() error { return errors.Join(d.leave(), d.root.Close()) }
