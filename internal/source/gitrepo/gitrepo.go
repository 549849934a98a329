// Package gitrepo is the medium of git: a release for each tag or branch, read
// from the object store with no checkout.
package gitrepo

import (
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/source/directory"
	"github.com/vestige-k8s/vestige/internal/source/fetch"
	"github.com/vestige-k8s/vestige/internal/source/medium"
)

// Selection says which refs are releases, and where in them the release is.
type Selection struct {
	// Paths are where the release is, or once was; in each ref the first that exists counts.
	Paths []string
	// Refs are globs for tags and branches. The default is the tags that are named like versions.
	Refs []string
	// Series chooses among the products that one repository tags.
	Series []string
}

// Repository is a git history. Close it once its releases have been read.
type Repository struct {
	Selection
	// location names the repository in messages.
	location string
	store    *store
	refs     []ref
	shallow  bool
	// checkout is set if the working tree is the last release.
	checkout *checkout
	// listed are the releases that List found.
	listed []*release
}

// checkout is a path in a working tree.
type checkout struct {
	// top is the working tree's top folder, and inside the path from there.
	top, inside string
	// given is the user's own entry for the path.
	given medium.Entry
}

// Around returns the repository whose working tree holds an entry on disk, or nil if none does.
func Around(entry medium.Entry, selection Selection) (*Repository, error) {
	top, inside := locate(entry.Origin)
	if top == "" {
		return nil, nil
	}
	selection.Paths = append([]string{inside}, selection.Paths...)
	r, err := openLocal(top, gitDirOf(top), selection)
	if err == nil {
		r.checkout = &checkout{top, r.Paths[0], entry}
	}
	return r, err
}

// Open returns the repository at a path, bare or not, or at a URL. Its working tree plays no part.
func Open(ctx context.Context, location string, selection Selection, downloads *fetch.Client) (*Repository, error) {
	dir := strings.TrimPrefix(location, "file://")
	if _, err := os.Stat(dir); err != nil && IsURL(location) {
		return openRemote(ctx, location, selection, downloads)
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	if gitDir := gitDirOf(dir); gitDir != "" {
		return openLocal(location, gitDir, selection)
	}
	if !isGitDir(dir) {
		return nil, fmt.Errorf("--git %s: not a git repository; give its top folder or URL, and the folder inside it with --path", location)
	}
	return openLocal(location, dir, selection)
}

func openLocal(location, gitDir string, selection Selection) (*Repository, error) {
	r, err := newRepository(location, selection)
	if err != nil {
		return nil, err
	}
	if err = checkReadable(gitDir); err == nil {
		r.store = openStore(gitDir)
		err = r.readRefs()
	}
	if err != nil {
		return nil, fmt.Errorf("git repository %s: %w", location, err)
	}
	return r, nil
}

func newRepository(location string, selection Selection) (*Repository, error) {
	r := &Repository{location: location, Selection: selection}
	var err error
	if r.Paths, err = medium.CleanPaths(selection.Paths); err != nil {
		return nil, err
	}
	for _, glob := range r.Refs {
		if _, err := path.Match(glob, ""); err != nil {
			return nil, fmt.Errorf("--refs %q: %w", glob, err)
		}
	}
	return r, nil
}

// Close frees the repository's files.
func (r *Repository) Close() error { return r.store.close() }

// List names the releases: the chosen refs that hold the path, then any working tree.
func (r *Repository) List(ctx context.Context) (medium.Listing, error) {
	if r.shallow {
		return medium.Listing{}, r.errShallow()
	}
	s := survey{Repository: r}
	if r.checkout != nil {
		files, err := directory.Opener(r.checkout.top, r.checkout.inside)(ctx)
		if err != nil {
			return medium.Listing{}, err
		}
		defer files.Free()
		s.working = &release{ref: ref{name: history.WorkingTreeName}, files: files.FS, path: r.checkout.inside}
		if err := s.readHead(); err != nil {
			return medium.Listing{}, err
		}
	}
	releases, err := s.releases(ctx)
	if err == nil {
		err = s.checkPaths(releases)
	}
	if err != nil {
		return medium.Listing{}, err
	}
	r.listed = releases
	listing := medium.Listing{Notices: s.notices, Unread: s.unread}
	for _, found := range releases {
		entry := r.entry(found)
		if found.full.IsTag() {
			entry.Date = found.date().Unix()
		}
		if found.full.IsTag() && s.working != nil && s.working.commit != nil {
			entry.CheckedOut = s.working.commit.Hash == found.commit.Hash
			entry.Unmerged = s.graph != nil && !s.graph.holds(s.working.commit, found)
		}
		listing.Entries = append(listing.Entries, entry)
	}
	if c := r.checkout; c != nil {
		listing.Entries = append(listing.Entries, AsWorkingTree(c.given))
	}
	s.markBranches(releases, listing.Entries)
	return listing, nil
}

func (r *Repository) entry(found *release) medium.Entry {
	return medium.Entry{
		Name: found.name,
		// This is how git show names a file in a ref.
		Origin:     found.name + ":" + found.path,
		RepoPath:   rootOf(found),
		PreRelease: medium.IsPreRelease(found.name) && !slices.Contains(r.Refs, found.name),
		Open:       func(context.Context) (medium.Files, error) { return medium.At(found.files, found.path) },
	}
}

// rootOf returns the folder that a release's files are named from.
func rootOf(found *release) string {
	files, _ := medium.At(found.files, found.path)
	return files.Root
}

func (r *Repository) errShallow() error {
	return fmt.Errorf("%s is a shallow clone, which may lack releases; run: git fetch --unshallow --tags\n"+
		"In GitHub Actions give actions/checkout 'fetch-depth: 0'; in GitLab CI set GIT_DEPTH to 0", r.location)
}
