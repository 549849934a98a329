package image

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/vestige-k8s/vestige/internal/source/fetch"
	"github.com/vestige-k8s/vestige/internal/source/medium"
	"github.com/vestige-k8s/vestige/internal/source/registry"
	"github.com/vestige-k8s/vestige/internal/sys/archive"
)

// Remote is one image in a registry or, if the reference has no tag or digest, a repository of them.
type Remote struct {
	Client    *registry.Client
	Reference string
	// Series chooses among the prefixes of a repository's tags.
	Series []string
}

// List names the image, or the repository's tags that are named like versions.
func (r Remote) List(ctx context.Context) (medium.Listing, error) {
	reference, err := r.Client.Parse(taggable(r.Reference))
	if err != nil {
		return medium.Listing{}, err
	}
	if strings.ContainsAny(r.Reference[strings.LastIndex(r.Reference, "/")+1:], ":@") {
		return medium.Listing{Entries: []medium.Entry{r.entry(reference)}}, nil
	}
	tags, err := r.Client.Tags(ctx, reference.Context())
	if err != nil {
		return medium.Listing{}, err
	}
	byVersion := versionTags(tags)
	if len(byVersion) == 0 {
		return medium.Listing{}, fmt.Errorf("%s has no tags named like versions (it has %s); name one tag", r.Reference, medium.Brief(tags))
	}
	versions, err := medium.GroupSeries(slices.Sorted(maps.Keys(byVersion))).Pick(r.Series, "the tags of "+r.Reference)
	if err != nil {
		return medium.Listing{}, err
	}
	var listing medium.Listing
	for _, version := range versions {
		entry := r.entry(reference.Context().Tag(byVersion[version]))
		entry.PreRelease = medium.IsPreRelease(version)
		listing.Entries = append(listing.Entries, entry)
	}
	return listing, nil
}

// taggable writes a version's plus sign as Helm does in a tag.
func taggable(reference string) string { return strings.ReplaceAll(reference, "+", "_") }

func (r Remote) entry(reference name.Reference) medium.Entry {
	version, _ := versionOfTag(reference.Identifier())
	return medium.Entry{Name: version, Origin: reference.String(), Open: func(ctx context.Context) (medium.Files, error) {
		return pull(ctx, r.Client, reference)
	}}
}

// Open returns the files of the one image at a reference.
func Open(ctx context.Context, client *registry.Client, reference string) (medium.Files, error) {
	parsed, err := client.Parse(reference)
	if err != nil {
		return medium.Files{}, err
	}
	return pull(ctx, client, parsed)
}

func pull(ctx context.Context, client *registry.Client, reference name.Reference) (medium.Files, error) {
	manifest, err := client.Manifest(ctx, reference)
	if err != nil {
		return medium.Files{}, err
	}
	return open(ctx, manifest, remoteBlobs{client, reference.Context()})
}

// architectures are the endings of a release image's tag, the preferred first.
var architectures = [...]string{"", "-x86_64", "-amd64", "-multi", "-aarch64", "-arm64", "-ppc64le", "-s390x"}

// versionOfTag returns the version that a tag stands for, or "", and the rank of its architecture.
func versionOfTag(tag string) (version string, rank int) {
	for i, ending := range slices.Backward(architectures[:]) {
		if rest, ok := strings.CutSuffix(tag, ending); ok {
			if rest != tag {
				rest = strings.TrimSuffix(rest, "-multi")
			}
			tag, rank = rest, i
			break
		}
	}
	if withBuild := strings.Replace(tag, "_", "+", 1); medium.SeriesOf(withBuild) == medium.BareSeries {
		tag = withBuild
	}
	if medium.LikenessOf(tag) != medium.Dotted || strings.Contains(tag, ":") {
		return "", 0
	}
	return tag, rank
}

// versionTags picks a tag for each version.
func versionTags(tags []string) map[string]string {
	byVersion, ranks := map[string]string{}, map[string]int{}
	for _, tag := range slices.Sorted(slices.Values(tags)) {
		if version, rank := versionOfTag(tag); version != "" && (byVersion[version] == "" || rank < ranks[version]) {
			byVersion[version], ranks[version] = tag, rank
		}
	}
	return byVersion
}

// ChartFile returns the path in the cache of the chart at a reference.
func ChartFile(ctx context.Context, client *registry.Client, reference string) (string, error) {
	parsed, err := client.Parse(taggable(reference))
	if err != nil {
		return "", err
	}
	manifest, err := client.Manifest(ctx, parsed)
	if err != nil {
		return "", fmt.Errorf("%s: %w", reference, err)
	}
	layer, err := chartLayer(manifest)
	if err != nil {
		return "", fmt.Errorf("%s: %w", reference, err)
	}
	return client.BlobFile(ctx, parsed.Context(), layer)
}

// Dependency returns the archive of the newest chart in a repository that meets a constraint, read with the library that Helm uses.
func Dependency(ctx context.Context, client *registry.Client, repository, constraint string) ([]byte, error) {
	version := constraint
	if _, err := semver.StrictNewVersion(strings.TrimPrefix(constraint, "v")); err != nil {
		if version, err = newestTag(ctx, client, repository, constraint); err != nil {
			return nil, err
		}
	}
	return fetch.Content(ChartFile(ctx, client, repository+":"+version))
}

func newestTag(ctx context.Context, client *registry.Client, repository, constraint string) (string, error) {
	wanted, err := semver.NewConstraint(cmp.Or(constraint, "*"))
	if err != nil {
		return "", err
	}
	reference, err := client.Parse(repository)
	if err != nil {
		return "", err
	}
	tags, err := client.Tags(ctx, reference.Context())
	if err != nil {
		return "", err
	}
	var newest *semver.Version
	for tag := range versionTags(tags) {
		if v, err := semver.NewVersion(tag); err == nil && wanted.Check(v) && (newest == nil || v.GreaterThan(newest)) {
			newest = v
		}
	}
	if newest == nil {
		return "", fmt.Errorf("%s has no version that meets %s", repository, constraint)
	}
	return newest.Original(), nil
}

type remoteBlobs struct {
	client     *registry.Client
	repository name.Repository
}

func (b remoteBlobs) read(ctx context.Context, blob v1.Descriptor) ([]byte, error) {
	return b.client.Blob(ctx, b.repository, blob)
}

// walk caches only the wanted part of a layer: kilobytes, where a base layer is a hundred megabytes.
func (b remoteBlobs) walk(ctx context.Context, layer v1.Descriptor, keep filter, walker *archive.Walker, visit archive.Visit) error {
	if layer.Size > archive.MaxSize {
		return archive.ErrTooLarge
	}
	cached, err := b.client.Filtered(ctx, b.repository, layer, strings.Join(keep, " "), func(w io.Writer, r io.Reader) error { return keep.copyKept(ctx, w, r) })
	if err != nil {
		return err
	}
	file, err := os.Open(cached)
	if err != nil {
		return err
	}
	defer file.Close()
	return walker.WalkTar(ctx, file, visit)
}
