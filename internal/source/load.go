package source

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"runtime"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/vestige-k8s/vestige/internal/history"
	"github.com/vestige-k8s/vestige/internal/manifest"
	"github.com/vestige-k8s/vestige/internal/source/medium"
	"github.com/vestige-k8s/vestige/internal/source/tree"
)

// loadAll reads sorted entries in parallel. Of several that fail it reports the
// newest, so that the error is repeatable and one --since gets past them all.
func (l *loader) loadAll(ctx context.Context, entries []medium.Entry) ([]*history.Release, error) {
	releases := make([]*history.Release, len(entries))
	faults := make([]error, len(entries))
	var failed atomic.Bool
	var group errgroup.Group
	// Neighbours share most files and wait on each other's parsing, so spare workers keep the cores busy.
	group.SetLimit(max(8, runtime.GOMAXPROCS(0)))
	for i := len(entries) - 1; i >= 0 && !failed.Load() && ctx.Err() == nil; i-- {
		group.Go(func() error {
			if releases[i], faults[i] = l.load(ctx, entries[i]); faults[i] != nil {
				failed.Store(true)
			}
			return nil
		})
	}
	if err := errors.Join(group.Wait(), ctx.Err()); err != nil {
		return nil, err
	}
	for i := len(entries) - 1; i >= 0; i-- {
		if faults[i] != nil {
			return nil, explain(entries, i, faults[i])
		}
	}
	return releases, nil
}

func (l *loader) load(ctx context.Context, entry medium.Entry) (release *history.Release, err error) {
	err = l.withTree(ctx, entry, func(t tree.Tree, file string) error {
		release, err = l.read(ctx, t, file)
		return err
	})
	if err != nil {
		return nil, err
	}
	if len(release.Manifests) == 0 {
		return nil, errNoObjects(release)
	}
	release.Name, release.Origin = entry.Name, entry.Origin
	release.Dir, release.RepoPath, release.WorkingTree = entry.Dir, entry.RepoPath, entry.WorkingTree
	if entry.Previous != nil {
		release.Previous = entry.Previous
	}
	return release, nil
}

func errNoObjects(release *history.Release) error {
	if len(release.Warnings) > 0 {
		return &release.Warnings[0]
	}
	if release.SkippedFiles > 0 {
		return fmt.Errorf("holds no Kubernetes objects (files that are not manifests: %d)", release.SkippedFiles)
	}
	return errors.New("holds no Kubernetes objects")
}

// withTree lends an entry's files to use. If the release is one file, use gets its name.
func (l *loader) withTree(ctx context.Context, entry medium.Entry, use func(t tree.Tree, file string) error) error {
	files, err := entry.Open(ctx)
	if err != nil {
		return err
	}
	t := tree.Tree{FS: interruptible{files.FS, ctx.Err}, Root: files.Root, Name: entry.Name, Origin: entry.Origin, Cache: &l.parsed}
	err = use(t, files.File)
	if files.Close != nil {
		err = errors.Join(err, files.Close())
	}
	return err
}

// explain names the release that failed, the file as the user can open it, and the way round.
func explain(entries []medium.Entry, i int, err error) error {
	entry := entries[i]
	if fault, ok := errors.AsType[*manifest.Error](err); ok && entry.Dir != "" && err.Error() == fault.Error() {
		onDisk := *fault
		onDisk.File = filepath.Join(entry.Dir, filepath.FromSlash(fault.File))
		err = fmt.Errorf("release %s: %w", entry.Name, &onDisk)
	} else if entry.Origin == entry.Name {
		err = fmt.Errorf("release %s: %w", entry.Name, err)
	} else {
		err = fmt.Errorf("release %s (%s): %w", entry.Name, entry.Origin, err)
	}
	if i == len(entries)-1 {
		return err
	}
	if next := entries[i+1]; !next.WorkingTree {
		return fmt.Errorf("%w\nLeave it out with --skip %s, or start after it with --since %s", err, entry.Name, next.Name)
	}
	return fmt.Errorf("%w\nLeave it out with --skip %s", err, entry.Name)
}

// interruptible stops a format, which knows no context, at the next file it opens.
type interruptible struct {
	fs.FS
	stopped func() error
}

func (f interruptible) Open(name string) (fs.File, error) {
	if err := f.stopped(); err != nil {
		return nil, err
	}
	return f.FS.Open(name)
}

func (f interruptible) Stat(name string) (fs.FileInfo, error)  { return fs.Stat(f.FS, name) }
func (f interruptible) Lstat(name string) (fs.FileInfo, error) { return fs.Lstat(f.FS, name) }
func (f interruptible) ReadLink(name string) (string, error)   { return fs.ReadLink(f.FS, name) }
