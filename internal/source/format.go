package source

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"strings"

	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/source/bundle"
	"github.com/vestige-k8s/vestige/internal/source/chart"
	"github.com/vestige-k8s/vestige/internal/source/directory"
	"github.com/vestige-k8s/vestige/internal/source/kustomize"
	"github.com/vestige-k8s/vestige/internal/source/medium"
	"github.com/vestige-k8s/vestige/internal/source/payload"
	"github.com/vestige-k8s/vestige/internal/source/plain"
	"github.com/vestige-k8s/vestige/internal/source/tree"
)

// packaged reports whether a folder bears the marks of a format, and so is one release.
func packaged(t tree.Tree) bool {
	return chart.Is(t) || payload.Is(t) || kustomize.Is(t) || bundle.Is(t)
}

// read turns a release's files into objects, by whichever format they are in.
func (l *loader) read(ctx context.Context, entry medium.Entry, t tree.Tree, file string) (*history.Release, error) {
	fetch := func(d chart.Dependency) ([]byte, error) { return l.dependency(ctx, d) }
	switch {
	case file != "" && file != "Chart.yaml" && !kustomize.IsFileName(file):
		return readFile(t, file)
	case chart.Is(t) && !kustomize.IsFileName(file):
		return chart.Load(t, fetch)
	case (payload.Is(t) || entry.Component && !kustomize.Is(t)) && !bundle.Is(t): // OpenShift's own operators keep image-references in their bundles.
		options := l.Payload
		options.Follows = entry.Follows
		return payload.Load(t, options)
	case kustomize.Is(t):
		return l.readKustomization(ctx, entry, t)
	case bundle.Is(t):
		return l.readBundle(t)
	case chart.LacksMetadata(t):
		return chart.LoadUnbuilt(t, fetch)
	}
	if err := checkNoneNested(t); err != nil {
		return nil, err
	}
	return plain.Load(t)
}

// readFile reads a release that is one rendered file, whatever its extension.
func readFile(t tree.Tree, file string) (*history.Release, error) {
	data, err := t.ReadFile(file)
	if err != nil {
		return nil, err
	}
	release := t.Release(history.Plain)
	return release, t.Add(release, file, data, history.Regular)
}

func (l *loader) readBundle(t tree.Tree) (*history.Release, error) {
	release, upgrades, err := bundle.Load(t, cmp.Or(l.Namespace, history.DefaultNamespace))
	if err == nil {
		l.mutex.Lock()
		defer l.mutex.Unlock()
		l.upgrades[release] = upgrades
	}
	return release, err
}

// readKustomization lets an overlay on disk find its bases beside it, as kustomize
// does. Kustomize itself confines every file to the folder of its kustomization.
func (l *loader) readKustomization(ctx context.Context, entry medium.Entry, t tree.Tree) (*history.Release, error) {
	if entry.Dir == "" || entry.RepoPath != "" {
		return kustomize.Load(t, l.kustomizeRemote(ctx))
	}
	files, err := directory.OpenWithSurroundings(entry.Dir)
	if err != nil {
		return nil, err
	}
	return kustomize.Load(l.tree(ctx, entry, files), l.kustomizeRemote(ctx))
}

// needsItsFormat is stricter than packaged: a stray Chart.yaml, or a mere list of resources, changes nothing.
func needsItsFormat(t tree.Tree) bool {
	return chart.Is(t) && t.Exists("templates") || kustomize.Transforms(t) || payload.Is(t) || t.Exists(bundle.AnnotationsFile) && bundle.Is(t)
}

// checkNoneNested refuses to read templates or patches as if they were manifests.
func checkNoneNested(t tree.Tree) error {
	var nested []string
	_ = fs.WalkDir(t.FS, t.Path("."), func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || !entry.IsDir() || name == t.Path("."):
			return nil //nolint:nilerr // Reading the manifests reports it.
		case entry.Name()[0] == '.':
			return fs.SkipDir
		}
		if sub := (tree.Tree{FS: t.FS, Root: name}); needsItsFormat(sub) {
			nested = append(nested, strings.TrimPrefix(name, t.Path(".")+"/"))
			return fs.SkipDir
		}
		return nil
	})
	if len(nested) == 0 {
		return nil
	}
	return fmt.Errorf("it holds charts, kustomizations, payloads or bundles, which are not plain manifests (%s); name one as the source, or in a history with --path", medium.Brief(nested))
}
