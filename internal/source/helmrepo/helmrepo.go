// Package helmrepo is the medium of Helm chart repositories: a release for each published version.
package helmrepo

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"sync"

	repo "helm.sh/helm/v4/pkg/repo/v1"

	"github.com/vestige-k8s/vestige/internal/source/fetch"
	"github.com/vestige-k8s/vestige/internal/source/medium"
	"github.com/vestige-k8s/vestige/internal/sys/memo"
)

const indexFile = "index.yaml"

// Client reads repositories with the logins that 'helm repo add' stored. It is safe for concurrent use.
type Client struct {
	downloads *fetch.Client
	// pull returns the path of a chart that an index places in an OCI registry.
	pull  func(ctx context.Context, reference string) (string, error)
	known func() ([]*login, error)
	// indexes is keyed by the repository's URL.
	indexes memo.All[string, *repo.IndexFile]
}

// New returns a client that downloads through the given one, and leaves oci:// URLs in an index to pull.
func New(downloads *fetch.Client, pull func(ctx context.Context, reference string) (string, error)) *Client {
	return &Client{downloads: downloads, pull: pull, known: sync.OnceValues(readLogins)}
}

// Chart is a chart in a repository.
type Chart struct {
	Client *Client
	// URL is the repository's, with or without the chart's name as its last part or its fragment.
	URL *url.URL
	// Series names the chart, if the URL does not and the repository holds several.
	Series []string
	// Local is the name of a chart on disk that is being compared with its published versions, if any.
	Local string
}

// List names the chart's versions.
func (c Chart) List(ctx context.Context) (medium.Listing, error) {
	base, name, index, err := c.locate(ctx)
	if err != nil {
		return medium.Listing{}, err
	}
	charts, err := c.choose(base, name, index)
	if err != nil {
		return medium.Listing{}, err
	}
	var listing medium.Listing
	seen := map[string]bool{}
	for _, chart := range charts {
		for _, version := range index.Entries[chart] {
			if !version.Removed && !seen[version.Version] {
				seen[version.Version] = true
				listing.Entries = append(listing.Entries, c.entry(base, version))
			}
		}
	}
	if len(listing.Entries) == 0 {
		return listing, fmt.Errorf("%s lists no version of %s", fetch.Public(base), strings.Join(charts, " or "))
	}
	return listing, nil
}

func (c Chart) entry(base *url.URL, version *repo.ChartVersion) medium.Entry {
	return medium.Entry{
		Name:       version.Version,
		Origin:     fmt.Sprintf("%s %s in %s", version.Name, version.Version, fetch.Public(base)),
		PreRelease: medium.IsPreRelease(version.Version),
		Open: func(ctx context.Context) (medium.Files, error) {
			cached, err := c.Client.download(ctx, base, version)
			if err != nil {
				return medium.Files{}, err
			}
			return medium.Downloaded(cached, version.Name+"-"+version.Version+".tgz")
		},
	}
}

// locate finds the index at the URL or, if the URL ends in a chart's name, one step up.
func (c Chart) locate(ctx context.Context) (base *url.URL, name string, index *repo.IndexFile, err error) {
	at := *c.URL
	at.Path, at.RawPath, at.Fragment = strings.TrimSuffix(strings.TrimSuffix(at.Path, indexFile), "/"), "", ""
	index, err = c.Client.index(ctx, &at)
	if err == nil || c.URL.Fragment != "" || at.Path == "" || !isAbsent(err) {
		return &at, c.URL.Fragment, index, err
	}
	parent := at
	parent.Path, name = strings.TrimSuffix(path.Dir(at.Path), "/"), path.Base(at.Path)
	index, parentErr := c.Client.index(ctx, &parent)
	if isAbsent(parentErr) {
		if errors.Is(parentErr, errNoIndex) {
			err = parentErr
		}
		return nil, "", nil, fmt.Errorf("%w\nGive a chart repository's URL; for a git repository use --git", err)
	}
	return &parent, name, index, parentErr
}

var errNoIndex = errors.New("not a chart repository's index")

// isAbsent allows for object stores, which answer 403 for a file that they lack.
func isAbsent(err error) bool {
	refusal, refused := errors.AsType[*fetch.StatusError](err)
	return refused && refusal.Code < http.StatusInternalServerError || errors.Is(err, errNoIndex) || errors.Is(err, fetch.ErrOffline)
}

func (c Chart) choose(base *url.URL, name string, index *repo.IndexFile) ([]string, error) {
	all, wanted := slices.Sorted(maps.Keys(index.Entries)), c.Series
	switch {
	case name != "":
		wanted = []string{name}
	case len(wanted) > 0:
	case index.Entries[c.Local] != nil:
		wanted = []string{c.Local}
	case len(all) == 1:
		wanted = all
	default:
		return nil, fmt.Errorf("%s holds %d charts; add the name of one to the URL: %s", fetch.Public(base), len(all), strings.Join(all, ", "))
	}
	for _, chart := range wanted {
		if index.Entries[chart] == nil {
			return nil, fmt.Errorf("%s has no chart %q; it has %s", fetch.Public(base), chart, strings.Join(all, ", "))
		}
	}
	return wanted, nil
}

func (c *Client) index(ctx context.Context, base *url.URL) (*repo.IndexFile, error) {
	return c.indexes.Get(base.String(), func() (*repo.IndexFile, error) {
		at := base.JoinPath(indexFile)
		cached, err := c.get(ctx, base, fetch.Request{URL: at})
		if err != nil {
			return nil, err
		}
		index, err := repo.LoadIndexFile(cached)
		if err != nil {
			return nil, fmt.Errorf("%s: %w: %s", fetch.Public(at), errNoIndex, strings.TrimPrefix(err.Error(), "error loading "+cached+": "))
		}
		return index, nil
	})
}

// download returns the path of a version's archive in the cache.
func (c *Client) download(ctx context.Context, base *url.URL, version *repo.ChartVersion) (string, error) {
	if len(version.URLs) == 0 {
		return "", errors.New("the index gives no URL for it")
	}
	resolved, err := repo.ResolveReferenceURL(base.String(), version.URLs[0])
	if err != nil {
		return "", fmt.Errorf("the index gives the invalid URL %q", version.URLs[0])
	}
	at, err := url.Parse(resolved)
	if err != nil {
		return "", err
	}
	if at.Scheme == "oci" {
		return c.pull(ctx, strings.TrimPrefix(resolved, "oci://"))
	}
	return c.get(ctx, base, fetch.Request{URL: at, Digest: version.Digest})
}

// Dependency returns the archive of the newest version of a chart that meets a constraint.
// The repository is a URL, or a name from 'helm repo add' written @name or alias:name.
func (c *Client) Dependency(ctx context.Context, repository, name, constraint string) ([]byte, error) {
	base, err := url.Parse(strings.TrimSuffix(repository, "/"))
	if alias := strings.TrimPrefix(strings.TrimPrefix(repository, "@"), "alias:"); alias != repository {
		base, err = c.Alias(alias)
		if base == nil && err == nil {
			err = fmt.Errorf("no repository %q; add it with 'helm repo add'", alias)
		}
	}
	if err != nil {
		return nil, err
	}
	index, err := c.index(ctx, base)
	if err != nil {
		return nil, err
	}
	version, err := index.Get(name, constraint)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", fetch.Public(base), err)
	}
	return fetch.Content(c.download(ctx, base, version))
}
