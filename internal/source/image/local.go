package image

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/vestige-k8s/vestige/internal/source/medium"
	"github.com/vestige-k8s/vestige/internal/source/registry"
	"github.com/vestige-k8s/vestige/internal/source/tree"
	"github.com/vestige-k8s/vestige/internal/sys/archive"
)

const (
	layoutMarker   = "oci-layout"
	layoutIndex    = "index.json"
	savedManifest  = "manifest.json"
	nameAnnotation = "org.opencontainers.image.ref.name"
)

// Local is the images in an OCI layout, or in what 'docker save' writes.
type Local struct{ Tree tree.Tree }

// IsLocal reports whether a tree holds images.
func IsLocal(t tree.Tree) bool {
	saved, _ := readSaved(t)
	return t.Exists(layoutMarker) || len(saved) > 0 && len(saved[0].Layers) > 0
}

// List names the images: by their tags where those are versions.
func (l Local) List(context.Context) (medium.Listing, error) {
	list := l.listSaved
	if l.Tree.Exists(layoutMarker) {
		list = l.listLayout
	}
	entries, err := list()
	if err == nil && len(entries) == 0 {
		err = errors.New("holds no image")
	}
	if err != nil {
		return medium.Listing{}, fmt.Errorf("%s: %w", l.Tree.Origin, err)
	}
	return medium.Listing{Entries: entries}, nil
}

func (l Local) listLayout() ([]medium.Entry, error) {
	var index v1.IndexManifest
	if err := tree.ReadJSON(l.Tree, layoutIndex, &index); err != nil {
		return nil, err
	}
	images := index.Manifests
	unnamed := !slices.ContainsFunc(images, func(d v1.Descriptor) bool { return d.Annotations[nameAnnotation] != "" })
	if unnamed && slices.ContainsFunc(images, func(d v1.Descriptor) bool { return d.Platform != nil && !d.Platform.Equals(platformOf(images[0])) }) {
		images = []v1.Descriptor{registry.PickPlatform(images)}
	}
	// An image that is also tagged latest is one release, named by its version.
	slices.SortStableFunc(images, func(a, b v1.Descriptor) int {
		return cmp.Compare(versionOfName(b.Annotations[nameAnnotation]), versionOfName(a.Annotations[nameAnnotation]))
	})
	var entries []medium.Entry
	seen := map[v1.Hash]bool{}
	for _, image := range images {
		name := image.Annotations[nameAnnotation]
		if seen[image.Digest] && versionOfName(name) == "" {
			continue
		}
		seen[image.Digest] = true
		entries = append(entries, l.entry(cmp.Or(name, image.Digest.String()), func(ctx context.Context) (medium.Files, error) {
			return l.openLayout(ctx, image.Digest)
		}))
	}
	return entries, nil
}

func platformOf(image v1.Descriptor) v1.Platform { return *cmp.Or(image.Platform, &v1.Platform{}) }

func (l Local) openLayout(ctx context.Context, top v1.Hash) (medium.Files, error) {
	from := localBlobs{l.Tree}
	manifest, err := registry.Resolve(func(digest string) ([]byte, error) {
		hash, err := v1.NewHash(cmp.Or(digest, top.String()))
		if err != nil {
			return nil, err
		}
		return from.read(ctx, v1.Descriptor{Digest: hash})
	})
	if err != nil {
		return medium.Files{}, err
	}
	return open(ctx, manifest, from)
}

func (l Local) listSaved() ([]medium.Entry, error) {
	saved, err := readSaved(l.Tree)
	var entries []medium.Entry
	for _, image := range saved {
		manifest := &v1.Manifest{Config: savedBlob(image.Config)}
		for _, layer := range image.Layers {
			manifest.Layers = append(manifest.Layers, savedBlob(layer))
		}
		name := image.Config
		for _, tag := range image.RepoTags {
			if versionOfName(name) == "" {
				name = tag
			}
		}
		entries = append(entries, l.entry(name, func(ctx context.Context) (medium.Files, error) { return open(ctx, manifest, localBlobs{l.Tree}) }))
	}
	return entries, err
}

// savedAlgorithm marks a digest that is really a file's path, as 'docker save' gives no digests.
const savedAlgorithm = "path"

func savedBlob(name string) v1.Descriptor {
	return v1.Descriptor{Digest: v1.Hash{Algorithm: savedAlgorithm, Hex: name}}
}

func (l Local) entry(name string, open func(context.Context) (medium.Files, error)) medium.Entry {
	return medium.Entry{Name: versionOfName(name), Origin: l.Tree.Origin + ":" + name, Open: open}
}

// versionOfName returns the version in a tag or a whole reference, or "".
func versionOfName(name string) string {
	version, _ := versionOfTag(name[strings.LastIndex(name, ":")+1:])
	return version
}

func readSaved(t tree.Tree) (saved tarball.Manifest, err error) {
	err = tree.ReadJSON(t, savedManifest, &saved)
	return saved, err
}

type localBlobs struct{ tree tree.Tree }

func (b localBlobs) read(_ context.Context, blob v1.Descriptor) (data []byte, err error) {
	err = b.stream(blob.Digest, func(r io.Reader) error {
		data, err = io.ReadAll(io.LimitReader(r, registry.MaxBlobSize+1))
		if len(data) > registry.MaxBlobSize {
			return fmt.Errorf("blob %s is larger than the limit of %d MiB", blob.Digest, registry.MaxBlobSize>>20)
		}
		return err
	})
	return data, err
}

func (b localBlobs) walk(ctx context.Context, layer v1.Descriptor, _ filter, walker *archive.Walker, visit archive.Visit) error {
	return b.stream(layer.Digest, func(r io.Reader) error { return walker.WalkTar(ctx, r, visit) })
}

// stream lends a blob to use, and checks its digest.
func (b localBlobs) stream(digest v1.Hash, use func(io.Reader) error) error {
	name := path.Join("blobs", digest.Algorithm, digest.Hex)
	if digest.Algorithm == savedAlgorithm {
		name = digest.Hex
	}
	file, err := b.tree.FS.Open(b.tree.Path(name))
	if err != nil {
		return tree.Fault(name, err)
	}
	defer file.Close()
	hash := sha256.New()
	if err := use(io.TeeReader(file, hash)); err != nil {
		return err
	}
	if _, err := io.Copy(hash, file); err != nil {
		return tree.Fault(name, err)
	}
	if sum := hex.EncodeToString(hash.Sum(nil)); digest.Algorithm == "sha256" && sum != digest.Hex {
		return fmt.Errorf("%s: its content has digest sha256:%s; copy the image again", name, sum)
	}
	return nil
}
