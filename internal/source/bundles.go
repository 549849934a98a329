package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"

	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/source/bundle"
	"github.com/vestige-k8s/vestige/internal/source/catalog"
	"github.com/vestige-k8s/vestige/internal/source/medium"
	"github.com/vestige-k8s/vestige/internal/source/tree"
)

// asPackage treats a history of bundle folders as a catalog's repository does: a folder
// without manifests is no release, and one that wraps a bundle is that bundle.
func (l *loader) asPackage(t tree.Tree, listing *medium.Listing) {
	folder := func(entry medium.Entry) tree.Tree {
		inside := t
		inside.Root = t.Path(path.Base(entry.Origin))
		return inside
	}
	if len(l.Paths) > 0 || !slices.ContainsFunc(listing.Entries, func(entry medium.Entry) bool { return bundle.Is(folder(entry)) }) {
		return
	}
	l.mutex.Lock()
	l.packages = append(l.packages, t)
	l.mutex.Unlock()
	var kept []medium.Entry
	var empty []string
	for _, entry := range listing.Entries {
		if bundle.IsEmpty(folder(entry)) {
			empty = append(empty, entry.Name)
			continue
		}
		if inner := bundle.Wrapped(folder(entry)); inner != "" {
			entry = entryInside(entry, inner)
		}
		kept = append(kept, entry)
	}
	if len(kept) == 0 {
		return
	}
	listing.Entries = kept
	if len(empty) > 0 {
		listing.Notices = append(listing.Notices, fmt.Sprintf("Left out, as their folders hold no manifests: %s.", medium.Brief(empty)))
	}
}

func entryInside(entry medium.Entry, folder string) medium.Entry {
	open := entry.Open
	entry.Origin = path.Join(entry.Origin, folder)
	if entry.Dir != "" {
		entry.Dir = filepath.Join(entry.Dir, folder)
	}
	entry.Open = func(ctx context.Context) (medium.Files, error) {
		files, err := open(ctx)
		if err != nil {
			return files, err
		}
		return files.Inside([]string{folder})
	}
	return entry
}

func (l *loader) noteInlined(name string, fault error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.inlined = append(l.inlined, name)
	if slices.Max(l.inlined) == name {
		l.imageFault = fault
	}
}

func (l *loader) inlineNotices() []string {
	if len(l.inlined) == 0 {
		return nil
	}
	slices.SortFunc(l.inlined, history.CompareNames)
	return []string{fmt.Sprintf("Read from the objects in the catalog, which may be fewer, as their images cannot be had: %s (%v).", medium.Brief(l.inlined), l.imageFault)}
}

// linkBundles keeps the bundles of the chosen channels and gives them their hops, unless a catalog has.
func (l *loader) linkBundles(h *history.History) error {
	var releases []*history.Release
	for _, r := range h.Releases {
		if _, isBundle := l.upgrades[r]; isBundle && r.Previous == nil {
			releases = append(releases, r)
		}
	}
	if len(releases) == 0 {
		if len(l.Channels) > 0 && len(l.upgrades) == 0 {
			return errors.New("--channel is for an OLM catalog or bundles, and the sources hold neither")
		}
		return nil
	}
	l.sortByRelease(releases)
	p := catalog.Package{Folders: l.packages, Channels: l.Channels, KeepNewest: l.Until != ""}
	byName := map[string]*history.Release{}
	for _, r := range releases {
		p.Bundles, byName[r.Name] = append(p.Bundles, catalog.Bundle{Upgrades: l.upgrades[r], Label: r.Name, Unreleased: r.Name == history.WorkingTreeName}), r
	}
	linked, notices, err := p.Link()
	if err != nil {
		return err
	}
	h.Notices = append(h.Notices, notices...)
	var kept []*history.Release
	for _, b := range linked {
		byName[b.Label].Previous = b.Previous
		kept = append(kept, byName[b.Label])
	}
	if len(releases) == len(h.Releases) {
		h.Releases = kept
	} else {
		// Among releases of other formats, the order of names holds.
		h.Releases = slices.DeleteFunc(h.Releases, func(r *history.Release) bool { return byName[r.Name] != nil && !slices.Contains(kept, r) })
	}
	return nil
}

// sortByRelease puts a bundle that was built again after the first of its version, though its folder's name, such as 1.0.0-1, comes before.
func (l *loader) sortByRelease(releases []*history.Release) {
	if !slices.ContainsFunc(releases, func(r *history.Release) bool { return l.upgrades[r].Release != "" }) {
		return
	}
	last := func(r *history.Release) int {
		if r.WorkingTree {
			return 1
		}
		return 0
	}
	slices.SortStableFunc(releases, func(a, b *history.Release) int { return cmp.Or(last(a)-last(b), l.upgrades[a].Compare(l.upgrades[b])) })
}
