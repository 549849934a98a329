// Package registry reads images and charts from OCI registries, with the user's
// existing logins and through the download cache.
package registry

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"github.com/vestige-k8s/vestige/internal/source/fetch"
)

// Options configure access to registries. The zero value is ready for use.
type Options struct {
	// AuthFile is a pull secret to try before the user's logins.
	AuthFile string
	// PlainHTTP allows a registry without TLS. One on this machine or a private network is allowed anyway.
	PlainHTTP bool
}

// Client is safe for concurrent use.
type Client struct {
	options   Options
	downloads *fetch.Client
	// pullers holds a logged-in puller for each repository.
	pullers sync.Map
}

// New returns a client that downloads through the given one.
func New(downloads *fetch.Client, options Options) *Client {
	return &Client{options: options, downloads: downloads}
}

// Parse reads an image reference as a container runtime does.
func (c *Client) Parse(reference string) (name.Reference, error) {
	// The library's error would quote the password.
	if host, _, hasPath := strings.Cut(reference, "/"); hasPath && strings.Contains(host, "@") {
		return nil, errors.New("an image reference cannot hold a login; log in with docker, podman or helm, or give a pull secret with --registry-config")
	}
	if c.options.PlainHTTP {
		return name.ParseReference(reference, name.Insecure)
	}
	return name.ParseReference(reference)
}

// Tags lists a repository's tags.
func (c *Client) Tags(ctx context.Context, repository name.Repository) ([]string, error) {
	data, err := c.read(ctx, repository, fetch.Item{Key: "tags " + repository.Name()}, func(puller *remote.Puller, w io.Writer) error {
		tags, err := puller.List(ctx, repository)
		if err != nil {
			return err
		}
		return json.NewEncoder(w).Encode(tags)
	})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", repository, err)
	}
	var tags []string
	err = json.Unmarshal(data, &tags)
	return tags, err
}

// Manifest returns an image's manifest; of several platforms, the one that PickPlatform picks.
func (c *Client) Manifest(ctx context.Context, reference name.Reference) (*v1.Manifest, error) {
	return Resolve(func(digest string) ([]byte, error) {
		if digest != "" {
			reference = reference.Context().Digest(digest)
		}
		item := fetch.Item{Key: "manifest " + reference.Name()}
		if pinned, ok := reference.(name.Digest); ok {
			item = fetch.Item{Digest: pinned.DigestStr()}
		}
		return c.read(ctx, reference.Context(), item, func(puller *remote.Puller, w io.Writer) error {
			descriptor, err := puller.Get(ctx, reference)
			if err == nil {
				_, err = w.Write(descriptor.Manifest)
			}
			return err
		})
	})
}

// maxIndexDepth ends a chain of indexes.
const maxIndexDepth = 4

// Resolve follows indexes down to one image's manifest. It reads the top document by the digest "".
func Resolve(read func(digest string) ([]byte, error)) (*v1.Manifest, error) {
	digest := ""
	for range maxIndexDepth {
		data, err := read(digest)
		if err != nil {
			return nil, err
		}
		index, err := v1.ParseIndexManifest(bytes.NewReader(data))
		if err != nil {
			return nil, fmt.Errorf("not an image manifest: %w", err)
		}
		if len(index.Manifests) == 0 {
			return v1.ParseManifest(bytes.NewReader(data))
		}
		digest = PickPlatform(index.Manifests).Digest.String()
	}
	return nil, fmt.Errorf("image indexes nest more than %d deep", maxIndexDepth)
}

// PickPlatform returns the image for linux/amd64, else the first, so that every machine reads the same one.
func PickPlatform(images []v1.Descriptor) v1.Descriptor {
	return images[max(0, slices.IndexFunc(images, func(d v1.Descriptor) bool {
		return d.Platform != nil && d.Platform.OS == "linux" && d.Platform.Architecture == "amd64"
	}))]
}

// Config returns the configuration of the image at a reference, such as its user, without reading a layer.
func (c *Client) Config(ctx context.Context, reference string) (*v1.ConfigFile, error) {
	parsed, err := c.Parse(reference)
	if err != nil {
		return nil, err
	}
	manifest, err := c.Manifest(ctx, parsed)
	if err != nil {
		return nil, err
	}
	data, err := c.Blob(ctx, parsed.Context(), manifest.Config)
	if err != nil {
		return nil, err
	}
	return v1.ParseConfigFile(bytes.NewReader(data))
}

// MaxBlobSize bounds a blob that is read whole: a configuration or a chart.
const MaxBlobSize = 128 << 20

// Blob returns a small blob.
func (c *Client) Blob(ctx context.Context, repository name.Repository, blob v1.Descriptor) ([]byte, error) {
	return fetch.Content(c.BlobFile(ctx, repository, blob))
}

// BlobFile returns the path of a small blob in the cache.
func (c *Client) BlobFile(ctx context.Context, repository name.Repository, blob v1.Descriptor) (string, error) {
	if blob.Size > MaxBlobSize {
		return "", fmt.Errorf("blob %s is larger than the limit of %d MiB", blob.Digest, MaxBlobSize>>20)
	}
	return c.keep(ctx, repository, blob, fetch.Item{Digest: blob.Digest.String()}, func(w io.Writer, r io.Reader) error {
		_, err := io.Copy(w, r)
		return err
	})
}

// Filtered streams a large blob through a filter and returns the path of the result,
// which alone is cached. The recipe must name all that the filter depends on.
func (c *Client) Filtered(ctx context.Context, repository name.Repository, blob v1.Descriptor, recipe string, filter func(io.Writer, io.Reader) error) (string, error) {
	return c.keep(ctx, repository, blob, fetch.Item{Key: blob.Digest.String() + " " + recipe, Immutable: true}, filter)
}

func (c *Client) keep(ctx context.Context, repository name.Repository, blob v1.Descriptor, item fetch.Item, filter func(io.Writer, io.Reader) error) (string, error) {
	return c.downloads.Cached(ctx, item, func(w io.Writer) error {
		return c.pull(repository, func(puller *remote.Puller) error {
			return c.stream(ctx, puller, repository, blob, func(r io.Reader) error { return filter(w, r) })
		})
	})
}

// stream lends a blob to use, then reads it to the end, where its digest is checked.
func (c *Client) stream(ctx context.Context, puller *remote.Puller, repository name.Repository, blob v1.Descriptor, use func(io.Reader) error) error {
	layer, err := puller.Layer(ctx, repository.Digest(blob.Digest.String()))
	if err != nil {
		return err
	}
	body, err := layer.Compressed()
	if err != nil {
		return err
	}
	defer body.Close()
	limited := &io.LimitedReader{R: body, N: blob.Size + 1}
	content, done := c.downloads.Track(fmt.Sprintf("%s %.12s", repository.RepositoryStr(), blob.Digest.Hex), blob.Size, limited)
	defer done()
	if err = use(content); err == nil {
		_, err = io.Copy(io.Discard, content)
	}
	if limited.N == 0 {
		return fmt.Errorf("the blob with digest %s is longer than its manifest says", blob.Digest)
	}
	return err
}

func (c *Client) read(ctx context.Context, repository name.Repository, item fetch.Item, download func(*remote.Puller, io.Writer) error) ([]byte, error) {
	return c.downloads.Read(ctx, item, func(w io.Writer) error {
		return c.pull(repository, func(puller *remote.Puller) error { return download(puller, w) })
	})
}

func (c *Client) pull(repository name.Repository, use func(*remote.Puller) error) error {
	// The download client's transport does the retrying.
	puller, err := remote.NewPuller(remote.WithAuthFromKeychain(keychain(c.options.AuthFile)), remote.WithUserAgent("vestige"),
		remote.WithTransport(c.downloads.Transport(nil)), remote.WithRetryStatusCodes(), remote.WithRetryPredicate(func(error) bool { return false }))
	if err != nil {
		return err
	}
	shared, _ := c.pullers.LoadOrStore(repository.Name(), puller)
	if err = use(shared.(*remote.Puller)); err == nil {
		return nil
	}
	// A puller remembers a failed login, which a retry must not meet again.
	c.pullers.Delete(repository.Name())
	refusal, refused := errors.AsType[*transport.Error](err)
	if !refused {
		return err
	}
	if len(refusal.Errors) == 0 {
		// The library would quote the whole reply, which is then often a web page.
		err = &fetch.StatusError{Code: refusal.StatusCode}
	}
	if refusal.StatusCode == http.StatusUnauthorized || refusal.StatusCode == http.StatusForbidden {
		return fmt.Errorf("%w; check the name, and log in to %s with docker, podman or helm, or give a pull secret with --registry-config", err, repository.RegistryStr())
	}
	return err
}
