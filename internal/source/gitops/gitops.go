// Package gitops reads a repository that Flux or Argo CD deploys from. For each HelmRelease and Application
// it finds what every commit declared: the chart, its values and the tool's settings.
package gitops

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/manifest"
	"github.com/vestige-k8s/vestige/internal/core/progress"
	"github.com/vestige-k8s/vestige/internal/source"
	"github.com/vestige-k8s/vestige/internal/source/directory"
	"github.com/vestige-k8s/vestige/internal/source/gitrepo"
	"github.com/vestige-k8s/vestige/internal/source/medium"
	"github.com/vestige-k8s/vestige/internal/sys/memo"
	"github.com/vestige-k8s/vestige/internal/sys/vfs"
)

// Repository is a working tree with its commits.
type Repository struct {
	log     *gitrepo.Log
	disk    medium.Files
	working *snapshot
	// paths are those that the user named, from the repository's top.
	paths []string
	// plainReader is for a source that says it has no TLS.
	reader, plainReader *source.Reader
	remotes             []string
	tag                 func(name string) *gitrepo.Commit

	// Commits share their files, and the builds that read only equal files.
	parsed    manifest.Cache
	byContent map[[sha256.Size]byte]*file
	byNode    map[vfs.Node]*file
	builds    map[string][]*build
	// parents holds the snapshot before each that an install has been followed through.
	parents map[*snapshot]*snapshot
	// Each source and each chart is read once.
	opened memo.All[origin, medium.Files]
	charts memo.All[string, *history.Release]
}

// Declares reports whether a path is a file with a HelmRelease, an Application or an ApplicationSet, or whose last change took one out,
// and is not named as one release of a history is.
func Declares(name string) bool {
	if MayBeRelease(name) {
		return false
	}
	data, err := os.ReadFile(name)
	f := newFile(data, nil)
	return err == nil && (len(f.declarations(name)) > 0 || f.fault(name) != nil || declaredBefore(name, f))
}

// MayBeRelease is false for a manifest that is not named as one release of a history is.
func MayBeRelease(name string) bool {
	info, err := os.Stat(name)
	return err != nil || !info.Mode().IsRegular() || info.Size() > manifest.MaxFileSize || !manifest.HasExtension(name) ||
		medium.LikenessOf(directory.NameOf(filepath.Base(name))) == medium.Dotted
}

// Open returns the repository whose working tree holds the files or folders.
func Open(ctx context.Context, paths []string, options source.Options) (*Repository, error) {
	for _, name := range paths {
		if _, err := os.Stat(name); err != nil {
			return nil, fmt.Errorf("%s: there is no such file or folder", name)
		}
	}
	log, err := gitrepo.OpenLog(paths[0])
	if err != nil {
		return nil, err
	}
	if log == nil {
		return nil, fmt.Errorf("%s is in no git repository, so it has no earlier commit to upgrade from", paths[0])
	}
	r := &Repository{
		log: log, remotes: log.Remotes(), tag: log.Tag, reader: source.NewReader(options),
		byContent: map[[sha256.Size]byte]*file{}, byNode: map[vfs.Node]*file{}, builds: map[string][]*build{}, parents: map[*snapshot]*snapshot{},
	}
	options.Registry.PlainHTTP = true
	r.plainReader = source.NewReader(options)
	r.disk, err = directory.Opener(log.Top, ".")(ctx)
	for _, name := range paths {
		if !log.Holds(name) {
			err = fmt.Errorf("%s and %s are not in one git repository; check each in a run of its own", paths[0], name)
		}
		r.paths = append(r.paths, gitrepo.PathInRepository(name))
	}
	if err != nil {
		r.Close()
		return nil, err
	}
	r.working = r.snapshot(ctx, nil)
	return r, nil
}

// Close frees the repository's files, and what was downloaded for it.
func (r *Repository) Close() {
	r.reader.Close()
	r.plainReader.Close()
	r.disk.Free()
	_ = r.log.Close() // It was only read.
}

// Selection says which changes to check.
type Selection struct {
	// ChangedSince is the ref that is deployed. All that came after it is one change.
	ChangedSince string
	// Since is the oldest commit or chart version to start from.
	Since string
}

// Changes are the installs that a change touches.
type Changes struct {
	Installs []*Install
	// Date is that of the commit which the change starts from.
	Date time.Time
	// Unchanged counts the others under the same paths.
	Unchanged int
	// APIVersions are those of the custom resources in the repository, which its clusters must serve.
	APIVersions []string
	Notices     []string
}

// Changes finds what the working tree changes. With no ref to compare with and nothing uncommitted, it is the last committed change.
func (r *Repository) Changes(ctx context.Context, selection Selection) (*Changes, error) {
	defer progress.Begin(ctx, "Reading commits", 0).End()
	base, err := r.base(selection.ChangedSince)
	if err != nil {
		return nil, err
	}
	targets := r.working.under(r.paths)
	if r.working.err != nil {
		return nil, r.working.err
	}
	changes := &Changes{APIVersions: r.working.customAPIs()}
	var deployed *snapshot
	var removals []removal
	if base != nil {
		deployed, changes.Date = r.snapshot(ctx, base), base.Date
		removals = deployed.removals(r.paths, r.working)
	}
	targets = slices.DeleteFunc(targets, func(target *Revision) bool {
		return slices.ContainsFunc(removals, func(gone removal) bool { return gone.leaves(target) })
	})
	changed := slices.DeleteFunc(slices.Clone(targets), func(target *Revision) bool {
		before := deployed.predecessor(target, r.working)
		return before != nil && before.print == target.print
	})
	committed := len(changed)+len(removals) == 0 && selection.ChangedSince == ""
	if committed {
		changed = targets
	}
	for _, target := range changed {
		in, err := r.follow(ctx, target, deployed, selection.Since)
		if err != nil {
			return nil, err
		}
		changes.Installs = append(changes.Installs, in)
	}
	if committed && deployed != nil && !slices.ContainsFunc(r.paths, func(name string) bool { return r.working.file(name) != deployed.file(name) }) {
		if removals, err = changes.takeLastCommit(deployed); err != nil {
			return nil, err
		}
	}
	if len(targets)+len(removals) == 0 {
		return nil, fmt.Errorf("%s holds no HelmRelease, Application or ApplicationSet", strings.Join(r.paths, ", "))
	}
	changes.Unchanged = len(targets) - len(changes.Installs)
	if err := changes.addRemovals(ctx, removals, selection.Since); err != nil {
		return nil, err
	}
	return changes, ctx.Err()
}

// base returns the commit that the working tree's change starts from; nil if there is none yet.
func (r *Repository) base(ref string) (*gitrepo.Commit, error) {
	head, err := r.log.Head()
	if err != nil || ref == "" {
		return head, err
	}
	base, err := r.log.Find(ref)
	if err == nil && head != nil {
		base, err = base.MergeBase(head)
	}
	if err != nil {
		return nil, fmt.Errorf("--changed-since: %w", err)
	}
	return base, nil
}

// takeLastCommit makes the newest commit that changed or removed any of the installs the change to check. It returns those that it removed.
func (c *Changes) takeLastCommit(head *snapshot) ([]removal, error) {
	last := func(in *Install) *Revision { return in.Past[len(in.Past)-1] }
	var newest *gitrepo.Commit
	limit := maxCommits
	if len(c.Installs) > 0 {
		r := last(slices.MinFunc(c.Installs, func(a, b *Install) int { return last(a).depth - last(b).depth }))
		newest, limit = r.Commit, r.depth
	}
	removals, err := head.repository.lastRemovals(head, limit)
	if len(removals) > 0 {
		newest = removals[0].to.commit
	}
	if err != nil || newest == nil {
		return nil, err
	}
	c.Installs = slices.DeleteFunc(c.Installs, func(in *Install) bool { return last(in).Commit.Hash != newest.Hash })
	for _, in := range c.Installs {
		in.Past = in.Past[:len(in.Past)-1]
	}
	c.Notices = append(c.Notices, fmt.Sprintf("Nothing is uncommitted, so this checks the last change, made in commit %s. "+
		"To check a branch as a whole, pass --changed-since with the branch that is deployed.", newest))
	return removals, nil
}

func exists(fsys fs.FS, name string) bool {
	_, err := fs.Stat(fsys, name)
	return err == nil
}
