package source

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"runtime"
	"strings"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/manifest"
	"github.com/vestige-k8s/vestige/internal/core/progress"
	"github.com/vestige-k8s/vestige/internal/source/gitrepo"
	"github.com/vestige-k8s/vestige/internal/source/image"
	"github.com/vestige-k8s/vestige/internal/source/medium"
	"github.com/vestige-k8s/vestige/internal/source/tree"
	"github.com/vestige-k8s/vestige/internal/sys/archive"
	"github.com/vestige-k8s/vestige/internal/sys/vfs"
)

// parallelism is how many releases are read at once. They wait on downloads and,
// sharing most files, on each other's parsing, so spare workers keep the cores busy.
func parallelism() int { return max(8, runtime.GOMAXPROCS(0)) }

// loadAll reads sorted entries in parallel. An old release that fails is omitted, and has only its name and origin.
func (l *loader) loadAll(ctx context.Context, entries []medium.Entry) (releases []*history.Release, omitted []history.Omission, err error) {
	releases = make([]*history.Release, len(entries))
	faults, target := make([]error, len(entries)), len(entries)-1
	var targetFailed atomic.Bool
	task := progress.Begin(ctx, "Reading releases", len(entries))
	defer task.End()
	var group errgroup.Group
	group.SetLimit(parallelism())
	for i := target; i >= 0 && !targetFailed.Load() && ctx.Err() == nil; i-- {
		group.Go(func() error {
			defer task.Step()
			entry := &entries[i]
			releases[i], faults[i] = l.load(ctx, entry)
			if faults[i] != nil {
				releases[i] = &history.Release{Name: entry.Name, Origin: entry.Origin, Dir: entry.Dir, WorkingTree: entry.WorkingTree}
				targetFailed.CompareAndSwap(false, i == target)
			}
			return nil
		})
	}
	if err := errors.Join(group.Wait(), ctx.Err()); err != nil {
		return nil, nil, err
	}
	if faults[target] != nil {
		return nil, nil, history.Fault(releases, target, faults[target])
	}
	for i, fault := range faults {
		if fault != nil {
			omitted = append(omitted, history.Omission{Release: releases[i], Err: fault})
		}
	}
	return releases, omitted, nil
}

func (l *loader) load(ctx context.Context, entry *medium.Entry) (release *history.Release, err error) {
	isFile := false
	err = l.withTree(ctx, entry, func(t tree.Tree, file string) error {
		isFile = file != ""
		release, err = l.read(ctx, *entry, t, file)
		if err == nil {
			err = l.readAssets(ctx, release, *entry, t)
		}
		// A file that is there and cannot be read, as in a partial clone, says nothing against the release.
		if broken, ok := errors.AsType[*history.BrokenError](err); ok && (t.FS.(*watchedFS).failed.Load() || leadsOutside(err)) {
			return broken.Err
		}
		if isMalformed(err) {
			return history.Broken(err)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	if entry.Dir != "" && !isFile {
		release.Unread = append(gitrepo.AbsentSubmodules(entry.Dir), release.Unread...)
	}
	if len(release.Manifests) == 0 && release.Format != history.Chart && release.Format != history.Bundle {
		return nil, errNoObjects(release)
	}
	release.Name, release.Origin, release.Date, release.Unmerged = entry.Name, entry.Origin, entry.Date, entry.Unmerged
	release.Dir, release.RepoPath, release.WorkingTree = entry.Dir, entry.RepoPath, entry.WorkingTree
	if release.RepoPath == "" && release.Dir != "" {
		release.RepoPath = gitrepo.PathInRepository(release.Dir)
	}
	release.Follows = entry.Follows
	if entry.Previous != nil {
		release.Previous = entry.Previous
	}
	return release, nil
}

// isMalformed reports whether a file is at fault as it stands, and not for want of a step that would have made it whole.
func isMalformed(err error) bool {
	fault, ok := errors.AsType[*manifest.Error](err)
	return ok && fault.Line > 0 && !manifest.BeyondLimit(err) && fault.Cause != manifest.Unrendered && fault.Cause != manifest.Encrypted
}

// leadsOutside recognises a kustomization that names a file beyond its folder or repository. Its users could allow that.
func leadsOutside(err error) bool {
	return strings.Contains(err.Error(), "security; file") || strings.Contains(err.Error(), vfs.ErrEscapes.Error())
}

func errNoObjects(release *history.Release) error {
	if len(release.Unread) > 0 {
		return fmt.Errorf("holds no Kubernetes objects that can be read: %w", &release.Unread[0])
	}
	if len(release.Warnings) > 0 {
		return fmt.Errorf("holds no Kubernetes objects: %w", &release.Warnings[0])
	}
	if release.SkippedFiles > 0 {
		return history.Broken(fmt.Errorf("%w (files that are not manifests: %d); give YAML or JSON with an apiVersion and a kind", history.ErrNoObjects, release.SkippedFiles))
	}
	return history.Broken(fmt.Errorf("%w; give YAML or JSON with an apiVersion and a kind", history.ErrNoObjects))
}

// withTree lends an entry's files to use, out of any archive or image layout. If the release is one file, use gets its name.
func (l *loader) withTree(ctx context.Context, entry *medium.Entry, use func(t tree.Tree, file string) error) error {
	files, err := entry.Open(ctx)
	if err == nil && archive.HasExtension(files.File) {
		entry.Dir, entry.RepoPath = "", ""
		files, err = unpack(ctx, files)
	}
	if err == nil && files.File == "" && image.IsLocal(files.Tree()) {
		entry.Dir, entry.RepoPath = "", ""
		files, err = soleImage(ctx, l.tree(ctx, *entry, files), files.Free)
	}
	if err != nil {
		return err
	}
	defer files.Free()
	return use(l.tree(ctx, *entry, files), files.File)
}

func (l *loader) tree(ctx context.Context, entry medium.Entry, files medium.Files) tree.Tree {
	return tree.Tree{FS: &watchedFS{FS: files.FS, stopped: ctx.Err}, Root: files.Root, Name: entry.Name, Origin: entry.Origin, Cache: l.parsed}
}

// watchedFS stops a format, which knows no context, at the next file it opens. It also
// notes whether a file failed for any reason but its absence, which a format may pass on as mere text.
type watchedFS struct {
	fs.FS
	stopped func() error
	failed  atomic.Bool
}

func (f *watchedFS) note(err error) error {
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		f.failed.Store(true)
	}
	return err
}

func (f *watchedFS) Open(name string) (fs.File, error) {
	if err := f.stopped(); err != nil {
		return nil, err
	}
	file, err := f.FS.Open(name)
	return file, f.note(err)
}

func (f *watchedFS) Stat(name string) (fs.FileInfo, error) {
	info, err := fs.Stat(f.FS, name)
	return info, f.note(err)
}

func (f *watchedFS) Lstat(name string) (fs.FileInfo, error) { return fs.Lstat(f.FS, name) }
func (f *watchedFS) ReadLink(name string) (string, error)   { return fs.ReadLink(f.FS, name) }
