package allocate

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity/uidrange"
	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/manifest"
	"github.com/vestige-k8s/vestige/internal/core/manifest/edit"
	"github.com/vestige-k8s/vestige/internal/source"
	"github.com/vestige-k8s/vestige/internal/sys/editfile"
)

// Request says what to allocate for, from which pool, and where the result goes.
type Request struct {
	Source source.Options
	// Names and the namespaces that Audits found waiting are allocated for too.
	Names  []string
	Audits []*finding.Report
	// Pool, MCS and Stride are the cluster's allocator settings, as the flags give them.
	Pool, MCS string
	Stride    int
	// Write edits the manifests in place; OutDir gets a manifest for each namespace.
	Write  bool
	OutDir string
}

// Input is the manifests that were read for a request.
type Input struct {
	// Unread is what may hold namespaces, or ranges that are taken.
	Unread   []finding.Unread
	Warnings []string

	request Request
	sources []namespaceSource
}

// namespaceSource is the manifests in one path.
type namespaceSource struct {
	// dir is "" if they are not on disk.
	path, dir string
	docs      []manifest.Doc
}

// Read opens the paths, and OutDir if it exists, as its ranges are kept. The warnings are set even on failure.
func Read(ctx context.Context, paths []string, request Request) (*Input, error) {
	in := &Input{request: request}
	if _, err := os.Stat(request.OutDir); err == nil {
		paths = append(slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return samePath(path, request.OutDir) }), request.OutDir)
	}
	for _, path := range paths {
		s, err := in.open(ctx, path)
		if err != nil {
			return in, err
		}
		in.sources = append(in.sources, s)
	}
	for _, audit := range request.Audits {
		in.Unread = append(in.Unread, audit.Unread...)
	}
	in.Unread = finding.SortUnread(in.Unread)
	return in, nil
}

func (in *Input) open(ctx context.Context, path string) (namespaceSource, error) {
	s := namespaceSource{path: path, dir: path}
	release, err := source.OpenRendered(ctx, path, in.request.Source, history.Env{})
	if errors.Is(err, history.ErrNoObjects) {
		// An empty folder is where new files go, but a file was meant to be read.
		if !isDir(path) {
			in.Warnings = append(in.Warnings, fmt.Sprintf("skipped %s: %v", path, history.ErrNoObjects))
		}
		return s, nil
	} else if err != nil {
		return s, err
	}
	s.dir, in.Unread = release.Dir, append(in.Unread, release.UnreadFiles()...)
	for _, m := range release.Manifests {
		if m.Role != history.Hook {
			s.docs = append(s.docs, m.Doc)
		}
	}
	return s, nil
}

func (in *Input) allocator() (a uidrange.Allocator, err error) {
	a.Stride = in.request.Stride
	if a.Stride < 1 {
		return a, errors.New("--mcs-labels-per-project must be at least 1")
	}
	if a.Pool, err = uidrange.ParsePool(in.request.Pool); err != nil {
		return a, err
	}
	if a.Pool.Start == 0 {
		return a, fmt.Errorf("UID pool %q holds root's UID; start it above 0", in.request.Pool)
	}
	a.MCS, err = uidrange.ParseMCSRange(in.request.MCS)
	return a, err
}

// Plan gives out the ranges.
func (in *Input) Plan() (*Plan, error) {
	allocator, err := in.allocator()
	if err != nil {
		return nil, err
	}
	names := slices.Clone(in.request.Names)
	for _, audit := range in.request.Audits {
		names = append(names, Late(audit)...)
	}
	var docs []manifest.Doc
	for _, s := range in.sources {
		for _, doc := range s.docs {
			doc.File = filepath.Join(s.dir, doc.File)
			docs = append(docs, doc)
		}
	}
	plan, err := New(allocator, docs, names)
	if err == nil && len(plan.Namespaces) == 0 {
		err = errors.New("found no Namespace in the manifests or in an audit's findings; name one with --namespace")
	}
	return plan, err
}

// Changes annotates manifests in place, and adds a file for each namespace that is still without.
func (in *Input) Changes(plan *Plan) ([]edit.Change, error) {
	var folders []*edit.Folder
	var placed []string
	home := in.request.OutDir
	for _, s := range in.sources {
		if in.request.OutDir != "" && !in.request.Write && s.path != in.request.OutDir {
			continue
		}
		if s.dir == "" {
			return nil, fmt.Errorf("%s is not a folder that can be edited; use --out-dir without --write", s.path)
		}
		folder := edit.NewFolder(s.dir, editfile.Under(s.dir))
		met, err := plan.Annotate(folder, s.docs)
		if err != nil {
			return nil, err
		}
		if home == "" && isDir(s.path) {
			home = s.dir
		}
		if in.request.OutDir == "" || s.path == in.request.OutDir {
			placed = append(placed, met...)
		}
		folders = append(folders, folder)
	}
	added := edit.NewFolder(home, nil)
	plan.Emit(added, placed)
	if files, _ := added.Changes(); len(files) > 0 && home == "" {
		return nil, errors.New("some namespaces have no manifest to edit; say where to put theirs with --out-dir")
	}
	return edit.Changes(append(folders, added))
}

func samePath(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
