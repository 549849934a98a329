package source

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path"
	"regexp"
	"strings"

	"github.com/vestige-k8s/vestige/internal/core/manifest"
	"github.com/vestige-k8s/vestige/internal/source/directory"
	"github.com/vestige-k8s/vestige/internal/source/fetch"
	"github.com/vestige-k8s/vestige/internal/source/gitrepo"
	"github.com/vestige-k8s/vestige/internal/source/graph"
	"github.com/vestige-k8s/vestige/internal/source/helmrepo"
	"github.com/vestige-k8s/vestige/internal/source/image"
	"github.com/vestige-k8s/vestige/internal/source/kustomize"
	"github.com/vestige-k8s/vestige/internal/source/medium"
	"github.com/vestige-k8s/vestige/internal/sys/archive"
)

// listRemote lists an argument that is not on disk, if it is written as a URL, an image or a chart in a named repository.
func (l *loader) listRemote(ctx context.Context, arg, localChart string) (listing sourceListing, isRemote bool, err error) {
	if reference, ok := imageReference(arg); ok {
		listing, err = l.expandSole(ctx, image.Remote{Client: l.registry, Reference: reference, Series: l.Series})
		return listing, true, err
	}
	address, err := httpURL(arg)
	if alias, name, ok := strings.Cut(arg, "/"); address == nil && ok && name != "" && !strings.Contains(name, "/") {
		address, err = l.charts.Alias(alias)
		if address != nil {
			address.Fragment = name
		}
	}
	switch {
	case err != nil:
		return listing, true, err
	case gitrepo.IsURL(arg) && (address == nil || strings.HasSuffix(address.Path, ".git")):
		return listing, true, errGitSource(arg)
	case address == nil:
		return listing, false, nil
	}
	listing, err = l.listURL(ctx, address, localChart)
	return listing, true, err
}

func (l *loader) listURL(ctx context.Context, address *url.URL, localChart string) (sourceListing, error) {
	switch name := path.Base(address.Path); {
	case address.Query().Has("channel"):
		g, err := l.readGraph(ctx, address.String())
		return sourceListing{graphs: []*graph.Graph{g}}, err
	case name != "index.yaml" && (manifest.HasExtension(name) || archive.HasExtension(name)):
		// A release's asset has its version in the folder above it.
		version := directory.NameOf(name)
		if folder := path.Base(path.Dir(address.Path)); version == "" && medium.LikenessOf(folder) == medium.Dotted {
			version = folder
		}
		return l.expand(ctx, medium.Entry{Name: version, Origin: fetch.Public(address), Open: func(ctx context.Context) (medium.Files, error) {
			cached, err := l.downloads.Get(ctx, fetch.Request{URL: address})
			if err != nil {
				return medium.Files{}, err
			}
			return medium.Downloaded(cached, name)
		}})
	}
	listing, err := helmrepo.Chart{Client: l.charts, URL: address, Series: l.Series, Local: localChart}.List(ctx)
	return sourceListing{Listing: listing}, err
}

// imageReference recognises oci:// and docker://, and a bare reference that starts with a registry's host.
func imageReference(arg string) (string, bool) {
	for _, scheme := range [...]string{"oci://", "docker://"} {
		if reference, ok := strings.CutPrefix(arg, scheme); ok {
			return strings.TrimSuffix(reference, "/"), true
		}
	}
	host, _, _ := strings.Cut(arg, "/")
	if _, err := os.Stat(host); err == nil {
		return "", false
	}
	matched, _ := regexp.MatchString(`^(localhost|[a-z0-9-]+(\.[a-z0-9-]+)*(\.[a-z]{2,}|:\d+)(:\d+)?)/[a-z0-9]`, arg)
	return arg, matched
}

// httpURL returns nil if the text is not an HTTP URL.
func httpURL(text string) (*url.URL, error) {
	if !strings.HasPrefix(text, "http://") && !strings.HasPrefix(text, "https://") {
		return nil, nil
	}
	address, err := url.Parse(text)
	if err != nil {
		// The whole error would quote the URL, and any password in it.
		return nil, fmt.Errorf("a source's URL is not valid: %w", errors.Unwrap(err))
	}
	return address, nil
}

// pull opens one image.
func (l *loader) pull(ctx context.Context, reference string) (medium.Files, error) {
	return image.Open(ctx, l.registry, reference)
}

func (l *loader) kustomizeRemote(ctx context.Context) kustomize.Remote {
	return kustomize.Remote{
		File: func(text string) ([]byte, error) {
			address, err := url.Parse(text)
			if err != nil {
				return nil, errors.Unwrap(err)
			}
			cached, err := l.downloads.Get(ctx, fetch.Request{URL: address})
			if err != nil {
				return nil, err
			}
			return os.ReadFile(cached)
		},
		Repository: func(address, revision string) (medium.Files, error) {
			return gitrepo.Snapshot(ctx, address, revision, l.downloads)
		},
	}
}
