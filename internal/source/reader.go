package source

import (
	"bytes"
	"context"
	"errors"

	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/source/chart"
	"github.com/vestige-k8s/vestige/internal/source/kustomize"
	"github.com/vestige-k8s/vestige/internal/source/medium"
	"github.com/vestige-k8s/vestige/internal/source/tree"
	"github.com/vestige-k8s/vestige/internal/sys/archive"
)

// Reader reads single releases for a caller that knows which it wants. They share downloads and parsed files.
// It is safe for concurrent use.
type Reader struct{ loader *loader }

// NewReader takes the options for downloads and registries.
func NewReader(options Options) *Reader { return &Reader{newLoader(options)} }

// Close frees all files that the reader has given out.
func (r *Reader) Close() { r.loader.close() }

// Published returns the newest version of a chart in a Helm repository or a registry that meets a constraint.
func (r *Reader) Published(ctx context.Context, d chart.Dependency) (medium.Files, error) {
	tgz, err := r.loader.downloadDependency(ctx, d)
	if err != nil {
		return medium.Files{}, err
	}
	packed, name := archive.NewFS(), "chart.tgz"
	if err := packed.Add(archive.Entry{Name: name, Size: int64(len(tgz))}, bytes.NewReader(tgz)); err != nil {
		return medium.Files{}, errors.Join(err, packed.Close())
	}
	return r.held(unpack(ctx, medium.Files{FS: packed, File: name, Close: packed.Close}))
}

// Image returns the files of the one artifact at a reference.
func (r *Reader) Image(ctx context.Context, reference string) (medium.Files, error) {
	files, err := r.loader.pull(ctx, reference)
	if err == nil && archive.HasExtension(files.File) {
		files, err = unpack(ctx, files)
	}
	return r.held(files, err)
}

// Git returns the files of one revision of a remote repository.
func (r *Reader) Git(ctx context.Context, url, revision string) (medium.Files, error) {
	return r.held(r.Remote(ctx).Repository(url, revision))
}

func (r *Reader) held(files medium.Files, err error) (medium.Files, error) {
	if err == nil {
		r.loader.hold(files)
	}
	return files, err
}

// Remote fetches files and repositories by URL.
func (r *Reader) Remote(ctx context.Context) kustomize.Remote { return r.loader.kustomizeRemote(ctx) }

// Tree returns files as a format reads them.
func (r *Reader) Tree(ctx context.Context, files medium.Files) tree.Tree {
	return r.loader.tree(ctx, medium.Entry{}, files)
}

// Chart reads a chart, and downloads the dependencies that it lacks.
func (r *Reader) Chart(ctx context.Context, t tree.Tree) (*history.Release, error) {
	return chart.Load(t, func(d chart.Dependency) ([]byte, error) { return r.loader.dependency(ctx, d) })
}
