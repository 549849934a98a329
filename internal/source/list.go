package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/source/catalog"
	"github.com/vestige-k8s/vestige/internal/source/chart"
	"github.com/vestige-k8s/vestige/internal/source/directory"
	"github.com/vestige-k8s/vestige/internal/source/fetch"
	"github.com/vestige-k8s/vestige/internal/source/gitrepo"
	"github.com/vestige-k8s/vestige/internal/source/graph"
	"github.com/vestige-k8s/vestige/internal/source/image"
	"github.com/vestige-k8s/vestige/internal/source/medium"
	"github.com/vestige-k8s/vestige/internal/source/tree"
	"github.com/vestige-k8s/vestige/internal/sys/archive"
)

// sourceListing is what one or more sources hold.
type sourceListing struct {
	medium.Listing
	graphs []*graph.Graph
	// published marks releases that nobody edits any more.
	published bool
	// whole marks one release on disk, which --path has not been applied to.
	whole bool
}

// editable reports whether the source may be a working tree: one release on
// disk that is the top of a repository or is not named like 1.2.3.
func (s sourceListing) editable() bool {
	return s.whole && (medium.LikenessOf(s.Entries[0].Name) != medium.Dotted || gitrepo.PathInRepository(s.Entries[0].Origin) == ".")
}

// listAll lists every source.
func (l *loader) listAll(ctx context.Context, args []string) (sourceListing, error) {
	listings, err := l.listEach(ctx, args)
	if err != nil {
		return sourceListing{}, err
	}
	if listings, err = l.withGit(ctx, listings); err != nil {
		return sourceListing{}, err
	}
	markWorkingTree(listings)
	var all sourceListing
	for _, listing := range listings {
		all.Entries, all.Notices = append(all.Entries, listing.Entries...), append(all.Notices, listing.Notices...)
		all.Unread, all.graphs = append(all.Unread, listing.Unread...), append(all.graphs, listing.graphs...)
	}
	for _, location := range l.Graphs {
		g, err := l.readGraph(ctx, location)
		if err != nil {
			return sourceListing{}, err
		}
		all.graphs = append(all.graphs, g)
	}
	if len(all.Entries) == 0 {
		all.Entries = l.payloadsOf(all.graphs)
	}
	return all, nil
}

func (l *loader) listEach(ctx context.Context, args []string) ([]sourceListing, error) {
	localChart := ""
	for _, arg := range args {
		name, _ := chart.Identify(tree.Tree{FS: os.DirFS(arg)})
		localChart = cmp.Or(name, localChart)
	}
	listings, faults := make([]sourceListing, len(args)), make([]error, len(args))
	var group errgroup.Group
	group.SetLimit(parallelism())
	for i, arg := range args {
		group.Go(func() error {
			listings[i], faults[i] = l.list(ctx, arg, localChart)
			return nil
		})
	}
	return listings, cmp.Or(group.Wait(), cmp.Or(faults...))
}

// list finds out which medium an argument names. What exists on disk comes first.
func (l *loader) list(ctx context.Context, arg, localChart string) (sourceListing, error) {
	if _, err := os.Stat(arg); err != nil {
		if listing, isRemote, err := l.listRemote(ctx, arg, localChart); isRemote {
			listing.published = true
			return listing, err
		}
	}
	if gitrepo.IsBare(arg) {
		return sourceListing{}, errGitSource(arg)
	}
	entry, err := directory.Entry(arg)
	if err != nil {
		return sourceListing{}, err
	}
	listing, err := l.expand(ctx, entry)
	if err != nil {
		return listing, err
	}
	// A chart may depend on its neighbours even where its tags play no part.
	if listing.editable() && chart.Is(tree.Tree{FS: os.DirFS(arg)}) {
		listing.Entries[0] = gitrepo.WithNeighbours(listing.Entries[0])
	}
	listing.published = listing.published || slices.ContainsFunc(listing.Entries, func(e medium.Entry) bool { return archive.HasExtension(e.Origin) })
	return listing, nil
}

func errGitSource(arg string) error {
	return fmt.Errorf("%s is a git repository; give it with --git, and the folder in it with --path", fetch.Shown(arg))
}

// expand looks inside a folder, file or image: it may be one release, or hold many.
func (l *loader) expand(ctx context.Context, entry medium.Entry) (listing sourceListing, err error) {
	files, err := entry.Open(ctx)
	if err == nil && archive.HasExtension(files.File) {
		entry.Dir = ""
		files, err = unpack(ctx, files)
	}
	if err != nil {
		return listing, withOrigin(entry.Origin, err)
	}
	l.hold(files)
	t := l.tree(ctx, entry, files)
	switch {
	case files.File == "" && image.IsLocal(t):
		return l.expandSole(ctx, image.Local{Tree: t})
	case files.File == "" && packaged(t):
	case catalog.Is(t, files.File):
		listing.published = true
		listing.Listing, err = catalog.Catalog{Tree: t, File: files.File, Series: l.Series, Channels: l.Channels, Pull: l.pull, Inlined: l.noteInlined}.List(ctx)
		return listing, located(entry, err)
	case files.File == "":
		listing.Listing, err = (directory.History{Tree: t, Dir: entry.Dir, Series: l.Series}).List(ctx)
		if err != nil || len(listing.Entries) > 0 {
			l.asPackage(t, &listing.Listing)
			return listing, cmp.Or(err, l.narrow(&listing.Listing))
		}
	default:
		if data, err := t.ReadFile(files.File); err == nil && graph.Is(data) {
			g, err := graph.Parse(entry.Origin, data)
			return sourceListing{graphs: []*graph.Graph{g}}, err
		}
	}
	entry.Open = files.Lend
	listing.Entries, listing.whole = []medium.Entry{entry}, entry.Dir != ""
	return listing, nil
}

// expandSole lists a medium of images and, if it has just one, looks inside that too.
func (l *loader) expandSole(ctx context.Context, images medium.Medium) (sourceListing, error) {
	listing, err := images.List(ctx)
	if err != nil || len(listing.Entries) != 1 {
		return sourceListing{Listing: listing, published: true}, err
	}
	expanded, err := l.expand(ctx, listing.Entries[0])
	expanded.published = true
	return expanded, err
}

// withGit adds the releases of --git or, for a lone path in a working tree, of its own repository.
func (l *loader) withGit(ctx context.Context, listings []sourceListing) ([]sourceListing, error) {
	repository, err := l.repository(ctx, listings)
	if err != nil {
		return nil, err
	}
	if repository == nil {
		if len(l.Refs) > 0 {
			return nil, errors.New("--refs needs --git, or one source that is a path in a git repository")
		}
		var whole medium.Listing
		for _, listing := range listings {
			if listing.whole {
				whole.Entries = append(whole.Entries, listing.Entries[0])
			}
		}
		err = l.narrow(&whole)
		for i := range listings {
			if listings[i].whole {
				listings[i].Entries[0], listings[i].Notices = whole.Entries[0], whole.Notices
				whole = medium.Listing{Entries: whole.Entries[1:]}
			}
		}
		return listings, err
	}
	l.git = repository
	l.hold(medium.Files{Close: repository.Close})
	listing, err := repository.List(ctx)
	if l.Git == "" {
		listings = nil
	}
	return append(listings, sourceListing{Listing: listing, published: true}), err
}

func (l *loader) repository(ctx context.Context, listings []sourceListing) (*gitrepo.Repository, error) {
	selection := gitrepo.Selection{Paths: l.Paths, Refs: l.Refs, Series: l.Series}
	switch {
	case l.Git != "":
		return gitrepo.Open(ctx, l.Git, selection, l.downloads)
	case l.NoGit || len(listings) != 1 || !listings[0].editable():
		return nil, nil
	}
	entry := listings[0].Entries[0]
	// At the top of a repository, the first --path is the release and not its old place.
	if len(l.Paths) > 0 && gitrepo.PathInRepository(entry.Origin) == "." {
		if inside, err := directory.Entry(filepath.Join(entry.Origin, l.Paths[0])); err == nil {
			entry, selection.Paths = inside, l.Paths[1:]
		}
	}
	return gitrepo.Around(entry, selection)
}

// markWorkingTree makes a lone local release the target when it is compared with published ones.
func markWorkingTree(listings []sourceListing) {
	var editable []*medium.Entry
	for _, listing := range listings {
		if listing.editable() {
			editable = append(editable, &listing.Entries[0])
		}
	}
	if len(editable) == 1 && slices.ContainsFunc(listings, func(listing sourceListing) bool { return listing.published }) {
		*editable[0] = gitrepo.AsWorkingTree(*editable[0])
	}
}

// narrow makes each entry stand for what lies at --path inside it.
func (l *loader) narrow(listing *medium.Listing) error {
	entries := listing.Entries
	if len(l.Paths) == 0 || l.Git != "" || len(entries) == 0 {
		return nil
	}
	paths, err := medium.CleanPaths(l.Paths)
	var onDisk []tree.Tree
	for i, whole := range entries {
		if whole.Dir != "" && !archive.HasExtension(whole.Origin) {
			onDisk = append(onDisk, tree.Tree{FS: os.DirFS(whole.Dir), Name: cmp.Or(whole.Name, whole.Origin)})
		}
		entries[i].Open = func(ctx context.Context) (medium.Files, error) {
			files, err := whole.Open(ctx)
			if err != nil {
				return files, err
			}
			return files.Inside(paths)
		}
		if inside, _ := medium.FirstOf(os.DirFS(whole.Dir), ".", paths); inside != "" && whole.Dir != "" {
			files, _ := medium.At(os.DirFS(whole.Dir), inside)
			entries[i].Origin, entries[i].Dir = path.Join(whole.Origin, inside), filepath.Join(whole.Dir, files.Root)
		}
	}
	if err != nil || len(onDisk) == 0 {
		return err
	}
	notices, err := medium.CheckPaths(paths, onDisk)
	listing.Notices = append(listing.Notices, notices...)
	return err
}

// withOrigin says which source an error is about, unless the error does.
// located names an error's file as the user can open it.
func located(entry medium.Entry, err error) error {
	if err == nil {
		return nil
	}
	return (&history.Release{Origin: entry.Origin, Dir: entry.Dir}).Locate(err)
}

func withOrigin(origin string, err error) error { return located(medium.Entry{Origin: origin}, err) }
