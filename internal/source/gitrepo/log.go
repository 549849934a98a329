package gitrepo

import (
	"errors"
	"fmt"
	"path/filepath"
	"time"

	git "github.com/go-git/go-git/v5"
	"github.com/go-git/go-git/v5/plumbing"
	gitobject "github.com/go-git/go-git/v5/plumbing/object"

	"github.com/vestige-k8s/vestige/internal/sys/vfs"
)

// Log is the commits behind a working tree.
type Log struct {
	// Top is the working tree's top folder.
	Top        string
	repository *Repository
	gitDir     string
}

// Commit is one state of a repository. Commits share the nodes of the files that they have in common.
type Commit struct {
	Hash  string
	Date  time.Time
	Files vfs.FS

	log    *Log
	commit *gitobject.Commit
}

// OpenLog returns the log of the working tree that holds a path; nil if none does.
func OpenLog(path string) (*Log, error) {
	top, _ := locate(path)
	if top == "" {
		return nil, nil
	}
	r, err := openLocal(top, gitDirOf(top), Selection{})
	if err != nil {
		return nil, err
	}
	if r.shallow {
		return nil, errors.Join(r.errShallow(), r.Close())
	}
	return &Log{top, r, gitDirOf(top)}, nil
}

// Close frees the repository's files.
func (l *Log) Close() error { return l.repository.Close() }

// Holds reports whether a path on disk lies in this working tree.
func (l *Log) Holds(path string) bool {
	top, _ := locate(path)
	return top == l.Top
}

// Remotes returns the URLs that the repository is fetched from.
func (l *Log) Remotes() (urls []string) {
	for _, remote := range readConfig(filepath.Join(commonDir(l.gitDir), "config")).Section("remote").Subsections {
		urls = append(urls, remote.OptionAll("url")...)
	}
	return urls
}

// Head returns the commit that is checked out; nil before the first one.
func (l *Log) Head() (*Commit, error) {
	head, err := l.plumbing().Head()
	if errors.Is(err, plumbing.ErrReferenceNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return l.commit(head.Hash())
}

// Find returns the commit that git would for a branch, a tag, a hash or the like of HEAD~2.
func (l *Log) Find(revision string) (*Commit, error) {
	hash, err := l.plumbing().ResolveRevision(plumbing.Revision(revision))
	if err != nil {
		return nil, fmt.Errorf("this clone has no commit, branch or tag %q", revision)
	}
	return l.commit(*hash)
}

// Tag returns the commit of a tag or of a whole hash; nil for anything that moves, or that the clone lacks.
func (l *Log) Tag(name string) *Commit {
	if !plumbing.IsHash(name) {
		name = plumbing.NewTagReferenceName(plumbing.ReferenceName(name).Short()).String()
	}
	commit, _ := l.Find(name)
	return commit
}

func (l *Log) plumbing() *git.Repository { return &git.Repository{Storer: l.repository.store.storage} }

func (l *Log) commit(hash plumbing.Hash) (*Commit, error) {
	commit, err := l.repository.store.commit(hash)
	if commit == nil {
		return nil, errors.Join(fmt.Errorf("%.12s is no commit", hash), err)
	}
	return &Commit{commit.Hash.String(), commit.Committer.When, l.repository.store.files(commit.TreeHash), l, commit}, nil
}

// String is the start of the hash.
func (c *Commit) String() string { return c.Hash[:7] }

// Parent returns the first parent, which is what the branch held before; nil for the first commit.
func (c *Commit) Parent() (*Commit, error) {
	if len(c.commit.ParentHashes) == 0 {
		return nil, nil
	}
	return c.log.commit(c.commit.ParentHashes[0])
}

// MergeBase returns the newest commit that both descend from.
func (c *Commit) MergeBase(other *Commit) (*Commit, error) {
	bases, err := c.commit.MergeBase(other.commit)
	if err != nil {
		return nil, err
	}
	if len(bases) == 0 {
		return nil, fmt.Errorf("%s and %s have no commit in common", c, other)
	}
	return c.log.commit(bases[0].Hash)
}
