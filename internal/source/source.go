// Package source reads histories from wherever people keep them. A medium, such
// as a directory or a git repository, yields each release's files; a format,
// such as a chart or a payload, reads those files into objects.
package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/manifest"
	"github.com/vestige-k8s/vestige/internal/core/progress"
	"github.com/vestige-k8s/vestige/internal/source/bundle"
	"github.com/vestige-k8s/vestige/internal/source/chart"
	"github.com/vestige-k8s/vestige/internal/source/fetch"
	"github.com/vestige-k8s/vestige/internal/source/gitrepo"
	"github.com/vestige-k8s/vestige/internal/source/helmrepo"
	"github.com/vestige-k8s/vestige/internal/source/image"
	"github.com/vestige-k8s/vestige/internal/source/medium"
	"github.com/vestige-k8s/vestige/internal/source/payload"
	"github.com/vestige-k8s/vestige/internal/source/registry"
	"github.com/vestige-k8s/vestige/internal/source/tree"
	"github.com/vestige-k8s/vestige/internal/sys/memo"
)

// Options say which releases to read, and how. The zero value is ready for use.
type Options struct {
	// Since leaves out the releases before this version, and Skip those named.
	Since string
	Skip  []string
	// Until, if it names a release, saves reading those after it.
	Until string
	// Only, if set, picks among the versions that are left. A working tree is always read.
	Only func(version string) bool
	// Backports keeps the tags that were made after the target, as a real cluster may run one.
	Backports bool
	// PreReleases admits tags and published versions such as 1.2.0-rc.1.
	PreReleases bool
	// Series chooses among the products that one source holds releases of.
	Series []string

	// Git is a repository whose refs are releases, beside the other sources.
	Git string
	// Refs are globs for the tags and branches that are releases.
	Refs []string
	// Paths are where the release lies in a repository, or in each folder of a history; the first that exists counts.
	Paths []string
	// Operands are the folders of an operator's own assets, named as Paths are.
	Operands []string
	// NoGit takes a path inside a repository as one release.
	NoGit bool

	// Graphs are the files or URLs of Cincinnati graphs, which give the hops.
	Graphs []string
	// Channels are those of an OLM catalog or of bundles.
	Channels []string

	// Payload describes the cluster that a release payload is for.
	Payload payload.Options
	// Namespace is where an operator bundle is installed.
	Namespace string

	// Progress, if it is a terminal, shows downloads.
	Progress  io.Writer
	Downloads fetch.Options
	Registry  registry.Options
}

// Open reads every source and merges their releases into one history.
func Open(ctx context.Context, args []string, options Options) (*history.History, error) {
	defer progress.Begin(ctx, "Finding releases", 0).End()
	if len(args) == 0 && options.Git == "" && len(options.Graphs) == 0 {
		return nil, errors.New("no source; give a directory, a path in a git repository, a chart repository or an image")
	}
	l := newLoader(options)
	defer l.close()
	listing, err := l.listAll(ctx, args)
	if err != nil {
		return nil, err
	}
	return l.history(ctx, listing)
}

// OpenRelease reads exactly one release, and never looks at git's history. Of a history, it reads the release that Until names.
func OpenRelease(ctx context.Context, arg string, options Options) (*history.Release, error) {
	l := newLoader(options)
	defer l.close()
	found, err := l.list(ctx, arg, "")
	if err != nil {
		return nil, err
	}
	entries := found.Entries
	if i := history.NewIndex(entryNames(entries)).Find(l.Until); i >= 0 && l.Until != "" {
		entries = entries[i : i+1]
	}
	switch n := len(entries); {
	case n == 0:
		return nil, fmt.Errorf("%s is an update graph, not a release", arg)
	case n > 1:
		return nil, fmt.Errorf("%s holds %d releases; name one, such as %s", fetch.Shown(arg), n, entries[n-1].Origin)
	}
	l.Since, l.Skip, l.PreReleases = "", nil, true
	h, err := l.history(ctx, sourceListing{Listing: medium.Listing{Entries: entries}})
	if err != nil {
		return nil, err
	}
	return h.Releases[0], nil
}

// OpenRendered is OpenRelease for a command that needs a chart's objects, and no more than one rendering.
func OpenRendered(ctx context.Context, arg string, options Options, env history.Env) (*history.Release, error) {
	options.Namespace = env.Namespace
	release, err := OpenRelease(ctx, arg, options)
	if err != nil {
		return nil, err
	}
	rendered, err := release.Rendered(env)
	if err == nil && release.Format == history.Chart && len(rendered.Manifests) == 0 {
		err = history.ErrRendersNothing
	}
	if err != nil {
		return nil, history.Fault([]*history.Release{release}, 0, err)
	}
	return rendered, nil
}

// loader holds what all the sources of one run share.
type loader struct {
	Options
	// parsed outlives the loader, and so is not a part of it.
	parsed    *manifest.Cache
	downloads *fetch.Client
	registry  *registry.Client
	charts    *helmrepo.Client

	mutex sync.Mutex
	// held are the media, which stay open until every release has been read.
	held     []medium.Files
	upgrades map[*history.Release]bundle.Upgrades
	// packages are the folders of bundles, which may say more about their hops.
	packages []tree.Tree
	// inlined are the bundles whose image could not be had, and imageFault is why one could not.
	inlined    []string
	imageFault error
	// assets holds what the operator of each release applies itself, and assetDirs the folders in which some release has any.
	assets    map[*history.Release]*history.Release
	assetDirs map[string]bool

	// git and workingTree, where the sources have them, may hold a dependency.
	git          *gitrepo.Repository
	workingTree  *medium.Entry
	dependencies memo.All[chart.Dependency, []byte]
}

func newLoader(options Options) *loader {
	options.Downloads.Progress = options.Progress
	l := &loader{Options: options, parsed: &manifest.Cache{}, downloads: fetch.New(options.Downloads), upgrades: map[*history.Release]bundle.Upgrades{}}
	l.assets, l.assetDirs = map[*history.Release]*history.Release{}, map[string]bool{}
	l.registry = registry.New(l.downloads, options.Registry)
	l.charts = helmrepo.New(l.downloads, func(ctx context.Context, reference string) (string, error) {
		return image.ChartFile(ctx, l.registry, reference)
	})
	return l
}

func (l *loader) hold(files medium.Files) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.held = append(l.held, files)
}

func (l *loader) close() {
	for _, files := range l.held {
		files.Free()
	}
	l.downloads.Close()
}

func (l *loader) history(ctx context.Context, listing sourceListing) (*history.History, error) {
	if err := cmp.Or(l.placeOperands(listing.Entries), l.nameAll(ctx, listing.Entries)); err != nil {
		return nil, err
	}
	entries, notices, err := l.choose(listing.Entries)
	if err != nil {
		return nil, err
	}
	if last := &listing.Entries[len(listing.Entries)-1]; last.WorkingTree {
		l.workingTree = last
	}
	releases, omitted, err := l.loadAll(ctx, entries)
	if err != nil {
		return nil, err
	}
	h, err := history.New(l.nameCheckout(entries, releases))
	if err == nil {
		h, err = h.Without(omitted)
	}
	if err != nil {
		return nil, err
	}
	h.Listed, h.Notices, h.Unread = entryNames(listing.Entries), slices.Concat(listing.Notices, notices, l.inlineNotices()), listing.Unread
	if err := cmp.Or(l.addOperands(h), l.linkBundles(h)); err != nil {
		return nil, err
	}
	return h, l.link(h, listing.graphs)
}
