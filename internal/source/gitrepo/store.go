package gitrepo

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/go-git/go-billy/v5/osfs"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	gitobject "github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/storage/filesystem/dotgit"

	"github.com/vestige-k8s/vestige/internal/sys/vfs"
)

// store reads a repository's objects. go-git's storage is not safe for
// concurrent use, so every read holds the mutex.
type store struct {
	mutex   sync.Mutex
	storage *storage
	nodes   map[nodeKey]*node
	// submodules returns the stores that 'git submodule update' has filled.
	submodules func() []*store
}

// openStore opens the storage alone, as go-git's Repository refuses the
// extensions that sparse checkouts set, though reading needs none of them.
func openStore(gitDir string) *store {
	files, common := osfs.New(gitDir), commonDir(gitDir)
	if common != gitDir {
		files = dotgit.NewRepositoryFilesystem(files, osfs.New(common))
	}
	return &store{
		storage: openStorage(files, filepath.Join(common, "objects")), nodes: map[nodeKey]*node{},
		submodules: sync.OnceValue(func() []*store { return openSubmodules(slices.Compact([]string{gitDir, common})) }),
	}
}

func (s *store) close() error {
	err := s.storage.Close()
	for _, submodule := range s.submodules() {
		err = errors.Join(err, submodule.close())
	}
	return err
}

// commit returns the commit that a hash names, through any tag objects; nil if it ends at no commit.
func (s *store) commit(hash plumbing.Hash) (*gitobject.Commit, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for {
		found, err := gitobject.GetObject(s.storage, hash)
		if err != nil {
			return nil, missing(hash, err)
		}
		tag, isTag := found.(*gitobject.Tag)
		if !isTag {
			commit, _ := found.(*gitobject.Commit)
			return commit, nil
		}
		hash = tag.Target
	}
}

// files returns a commit's tree.
func (s *store) files(tree plumbing.Hash) vfs.FS {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return vfs.FS{Root: s.node(tree, filemode.Dir)}
}

func missing(hash plumbing.Hash, err error) error {
	if errors.Is(err, plumbing.ErrObjectNotFound) {
		return fmt.Errorf("git object %.12s is missing, as in a partial clone; run: git fetch --refetch --no-filter --tags", hash)
	}
	return fmt.Errorf("git object %.12s: %w", hash, err)
}

type nodeKey struct {
	hash plumbing.Hash
	mode filemode.FileMode
}

// node is a tree or a blob. Releases share the nodes of what they have in common.
type node struct {
	nodeKey
	store    *store
	size     int64
	children map[string]vfs.Node
}

func (s *store) node(hash plumbing.Hash, mode filemode.FileMode) *node {
	key := nodeKey{hash, mode}
	if s.nodes[key] == nil {
		s.nodes[key] = &node{nodeKey: key, store: s, size: -1}
	}
	return s.nodes[key]
}

func (n *node) Type() fs.FileMode {
	switch n.mode {
	case filemode.Dir, filemode.Submodule:
		return fs.ModeDir
	case filemode.Symlink:
		return fs.ModeSymlink
	}
	return 0
}

func (n *node) Size() (int64, error) {
	if n.Type().IsDir() {
		return 0, nil
	}
	n.store.mutex.Lock()
	defer n.store.mutex.Unlock()
	if n.size < 0 {
		size, err := n.store.storage.EncodedObjectSize(n.hash)
		if err != nil {
			return 0, missing(n.hash, err)
		}
		n.size = size
	}
	return n.size, nil
}

func (n *node) Open() (io.ReadCloser, error) {
	n.store.mutex.Lock()
	defer n.store.mutex.Unlock()
	blob, err := n.store.storage.EncodedObject(plumbing.BlobObject, n.hash)
	if err != nil {
		return nil, missing(n.hash, err)
	}
	content, err := blob.Reader()
	if err != nil {
		return nil, missing(n.hash, err)
	}
	defer content.Close()
	data := make([]byte, blob.Size())
	if _, err := io.ReadFull(content, data); err != nil {
		return nil, missing(n.hash, err)
	}
	return io.NopCloser(bytes.NewReader(data)), nil
}

func (n *node) Children() (map[string]vfs.Node, error) {
	if n.mode == filemode.Submodule {
		return n.store.submodule(n.hash)
	}
	n.store.mutex.Lock()
	defer n.store.mutex.Unlock()
	if n.children == nil {
		tree, err := gitobject.GetTree(n.store.storage, n.hash)
		if err != nil {
			return nil, missing(n.hash, err)
		}
		n.children = make(map[string]vfs.Node, len(tree.Entries))
		for _, entry := range tree.Entries {
			if fs.ValidPath(entry.Name) && entry.Name != "." && !strings.Contains(entry.Name, "/") {
				n.children[entry.Name] = n.store.node(entry.Hash, entry.Mode)
			}
		}
	}
	return n.children, nil
}
