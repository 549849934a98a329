// Package source reads histories from wherever people keep them. A medium, such
// as a directory or a git repository, yields each release's files; a format,
// such as a chart or a payload, reads those files into objects.
package source

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/vestige-k8s/vestige/internal/history"
	"github.com/vestige-k8s/vestige/internal/manifest"
	"github.com/vestige-k8s/vestige/internal/source/chart"
	"github.com/vestige-k8s/vestige/internal/source/directory"
	"github.com/vestige-k8s/vestige/internal/source/medium"
	"github.com/vestige-k8s/vestige/internal/source/payload"
)

// Options say which releases to read, and how. The zero value is ready for use.
type Options struct {
	// Since leaves out the releases before this version, and Skip those named.
	Since string
	Skip  []string
	// Series chooses among the products that one source holds releases of.
	Series []string
	// Payload describes the cluster that a release payload is for.
	Payload payload.Options
	// Chart is what a user of a chart would pass to Helm.
	Chart chart.Options
	// Progress, if it is a terminal, shows downloads.
	Progress io.Writer
}

// loader holds what all the sources of one run share.
type loader struct {
	Options
	parsed manifest.Cache
}

// Open reads every source and merges their releases into one history.
func Open(ctx context.Context, args []string, options Options) (*history.History, error) {
	if len(args) == 0 {
		return nil, errors.New("no source; give a directory, a chart or a release image")
	}
	l := &loader{Options: options}
	var all medium.Listing
	for _, arg := range args {
		listing, err := directory.Directory{Path: arg, Series: l.Series, Packaged: packaged, Cache: &l.parsed}.List(ctx)
		if err != nil {
			return nil, err
		}
		all.Entries = append(all.Entries, listing.Entries...)
		all.Notices = append(all.Notices, listing.Notices...)
	}
	return l.history(ctx, all)
}

// OpenRelease reads exactly one release, and never looks at git's history.
func OpenRelease(ctx context.Context, arg string, options Options) (*history.Release, error) {
	l := &loader{Options: options}
	listing, err := directory.Directory{Path: arg, Series: l.Series, Packaged: packaged, Cache: &l.parsed}.List(ctx)
	if err != nil {
		return nil, err
	}
	if n := len(listing.Entries); n > 1 {
		return nil, fmt.Errorf("%s holds %d releases; name one, such as %s", arg, n, listing.Entries[n-1].Origin)
	}
	h, err := l.history(ctx, listing)
	if err != nil {
		return nil, err
	}
	return h.Releases[0], nil
}

func (l *loader) history(ctx context.Context, listing medium.Listing) (*history.History, error) {
	if err := l.nameAll(ctx, listing.Entries); err != nil {
		return nil, err
	}
	entries, err := l.choose(listing.Entries)
	if err != nil {
		return nil, err
	}
	releases, err := l.loadAll(ctx, entries)
	if err != nil {
		return nil, err
	}
	h, err := history.New(releases)
	if err != nil {
		return nil, err
	}
	h.Notices = listing.Notices
	return h, nil
}
