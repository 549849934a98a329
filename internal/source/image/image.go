// Package image is the medium of OCI images and artifacts, in a registry, a
// layout or an archive: release images, charts, operator bundles and catalogs.
package image

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/vestige-k8s/vestige/internal/source/medium"
	"github.com/vestige-k8s/vestige/internal/sys/archive"
)

const (
	chartConfigType types.MediaType = "application/vnd.cncf.helm.config.v1+json"
	chartLayerType  types.MediaType = "application/vnd.cncf.helm.chart.content.v1.tar+gzip"
	oldChartType    types.MediaType = "application/tar+gzip"
	fluxConfigType  types.MediaType = "application/vnd.cncf.flux.config.v1+json"

	catalogLabel = "operators.operatorframework.io.index.configs.v1"
)

// blobs is where an image's parts are kept.
type blobs interface {
	// read returns a small blob.
	read(ctx context.Context, blob v1.Descriptor) ([]byte, error)
	// walk visits at least those entries of a layer that the filter keeps.
	walk(ctx context.Context, layer v1.Descriptor, keep filter, walker *archive.Walker, visit archive.Visit) error
}

// open returns the part of an image that holds manifests.
func open(ctx context.Context, manifest *v1.Manifest, from blobs) (medium.Files, error) {
	layers, keep, root := manifest.Layers, filter{"."}, ""
	switch manifest.Config.MediaType {
	case chartConfigType:
		layer, err := chartLayer(manifest)
		if err != nil {
			return medium.Files{}, err
		}
		data, err := from.read(ctx, layer)
		if err != nil {
			return medium.Files{}, err
		}
		files := archive.NewFS()
		err = files.Add(archive.Entry{Name: "chart.tgz", Size: int64(len(data))}, bytes.NewReader(data))
		return medium.Files{FS: files, File: "chart.tgz", Close: files.Close}, err
	case fluxConfigType:
	default:
		var err error
		if root, err = catalogDir(ctx, manifest, from); err != nil {
			return medium.Files{}, err
		}
		keep = filter{"manifests", "metadata", "operands", "release-manifests"}
		if root != "" {
			keep = filter{root}
		}
	}
	files := archive.NewFS()
	if err := flatten(ctx, files, layers, keep, from); err != nil {
		return medium.Files{}, errors.Join(err, files.Close())
	}
	return medium.Files{FS: files, Root: root, Close: files.Close}, nil
}

func chartLayer(manifest *v1.Manifest) (v1.Descriptor, error) {
	for _, layer := range manifest.Layers {
		if layer.MediaType == chartLayerType || layer.MediaType == oldChartType {
			return layer, nil
		}
	}
	return v1.Descriptor{}, errors.New("the artifact holds no chart")
}

// catalogDir returns the folder of a catalog image's catalog, or "" for any other image.
func catalogDir(ctx context.Context, manifest *v1.Manifest, from blobs) (string, error) {
	if len(manifest.Layers) == 0 {
		return "", errors.New("the image has no layers, or a manifest of Docker's retired schema 1")
	}
	data, err := from.read(ctx, manifest.Config)
	if err != nil {
		return "", err
	}
	config, err := v1.ParseConfigFile(bytes.NewReader(data))
	if err != nil {
		return "", fmt.Errorf("the image's configuration: %w", err)
	}
	return strings.TrimPrefix(path.Clean("/"+config.Config.Labels[catalogLabel]), "/"), nil
}

const (
	whiteout       = ".wh."
	opaqueWhiteout = ".wh..wh..opq"
)

// flatten lays the layers over each other.
func flatten(ctx context.Context, files *archive.FS, layers []v1.Descriptor, keep filter, from blobs) error {
	walker := &archive.Walker{Rooted: true}
	for _, layer := range layers {
		// A whiteout hides only what lower layers hold, wherever it comes in its own.
		top, hidden := archive.NewFS(), []string(nil)
		err := from.walk(ctx, layer, keep, walker, func(entry archive.Entry, content io.Reader) error {
			switch dir, name := path.Split(entry.Name); {
			case !keep.keeps(entry.Name):
			case name == opaqueWhiteout:
				hidden = append(hidden, path.Clean(dir))
			case strings.HasPrefix(name, whiteout):
				hidden = append(hidden, path.Join(dir, name[len(whiteout):]))
			default:
				return top.Add(entry, content)
			}
			return nil
		})
		for _, name := range hidden {
			files.Remove(name)
		}
		files.Overlay(top)
		if err != nil {
			return fmt.Errorf("layer %.12s: %w", layer.Digest.Hex, err)
		}
	}
	if top, _ := fs.ReadDir(files, "."); len(top) == 0 {
		return fmt.Errorf("not a release image, chart, operator bundle or catalog: it has nothing in /%s", strings.Join(keep, ", /"))
	}
	return nil
}

// filter names the folders of an image that are wanted.
type filter []string

// keeps also admits the whiteouts that may hide a wanted folder.
func (f filter) keeps(name string) bool {
	dir, base := path.Split(name)
	if strings.HasPrefix(base, whiteout) {
		name = dir + base[len(whiteout):]
		if base == opaqueWhiteout {
			name = path.Clean(dir)
		}
		if slices.ContainsFunc(f, func(wanted string) bool { return medium.Within(wanted, name) }) {
			return true
		}
	}
	return slices.ContainsFunc(f, func(wanted string) bool { return medium.Within(name, wanted) })
}

// copyKept copies the wanted entries of a layer into a small tar archive.
func (f filter) copyKept(ctx context.Context, w io.Writer, layer io.Reader) error {
	out := tar.NewWriter(w)
	err := (&archive.Walker{Rooted: true}).WalkTar(ctx, layer, func(entry archive.Entry, content io.Reader) error {
		if !f.keeps(entry.Name) {
			return nil
		}
		header := &tar.Header{Name: entry.Name, Typeflag: tar.TypeDir, Linkname: entry.Link}
		switch entry.Type {
		case 0:
			header.Typeflag, header.Size = tar.TypeReg, entry.Size
		case fs.ModeSymlink:
			header.Typeflag = tar.TypeSymlink
		}
		if err := out.WriteHeader(header); err != nil {
			return err
		}
		_, err := io.CopyN(out, content, header.Size)
		return err
	})
	if err != nil {
		return err
	}
	return out.Close()
}
