// Command image packs a static vestige binary into a container image, with no Docker daemon.
package main

import (
	"archive/tar"
	"bytes"
	"context"
	"debug/buildinfo"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/vestige-k8s/vestige/internal/sys/atomicfile"
)

func main() {
	binary := flag.String("binary", "", "a vestige binary for Linux, built with CGO_ENABLED=0")
	tag := flag.String("tag", "vestige:dev", "the image's name")
	output := flag.String("output", "", "write an archive for `docker load` or `kind load image-archive` here")
	push := flag.Bool("push", false, "push the image to the registry in its name")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, *binary, *tag, *output, *push)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "image:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, binary, tag, output string, push bool) error {
	if binary == "" || (output == "" && !push) {
		return errors.New("give -binary, and -output or -push")
	}
	ref, err := name.NewTag(tag)
	if err != nil {
		return err
	}
	image, err := build(binary)
	if err != nil {
		return err
	}
	if output != "" {
		var archive bytes.Buffer
		if err := tarball.Write(ref, image, &archive); err != nil {
			return err
		}
		if err := atomicfile.Write(output, archive.Bytes(), 0o644); err != nil {
			return err
		}
	}
	if push {
		return remote.Write(ref, image, remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain))
	}
	return nil
}

// build returns an image that holds only the binary. It has no timestamps, so the same binary
// always gives the same digest.
func build(binary string) (v1.Image, error) {
	arch, err := architecture(binary)
	if err != nil {
		return nil, err
	}
	layer, err := layerOf(binary)
	if err != nil {
		return nil, err
	}
	base, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS:           "linux",
		Architecture: arch,
		RootFS:       v1.RootFS{Type: "layers"},
		Config: v1.Config{
			Entrypoint: []string{"/vestige"},
			// Numeric, or the kubelet could not verify runAsNonRoot.
			User:   "65532:65532",
			Labels: map[string]string{"org.opencontainers.image.title": "vestige", "org.opencontainers.image.licenses": "Apache-2.0"},
		},
	})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(base, layer)
}

// architecture returns the binary's GOARCH, having checked that it runs in an otherwise empty image.
func architecture(binary string) (string, error) {
	info, err := buildinfo.ReadFile(binary)
	if err != nil {
		return "", err
	}
	settings := map[string]string{}
	for _, s := range info.Settings {
		settings[s.Key] = s.Value
	}
	if settings["GOOS"] != "linux" || settings["CGO_ENABLED"] != "0" {
		return "", fmt.Errorf("%s would not run in the image: build it with GOOS=linux CGO_ENABLED=0", binary)
	}
	return settings["GOARCH"], nil
}

func layerOf(binary string) (v1.Layer, error) {
	content, err := os.ReadFile(binary)
	if err != nil {
		return nil, err
	}
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	if err := w.WriteHeader(&tar.Header{Name: "vestige", Mode: 0o555, Size: int64(len(content))}); err != nil {
		return nil, err
	}
	if _, err := w.Write(content); err != nil {
		return nil, err
	}
	if err := w.Close(); err != nil {
		return nil, err
	}
	return tarball.LayerFromOpener(func() (io.ReadCloser, error) {
		return io.NopCloser(bytes.NewReader(archive.Bytes())), nil
	}, tarball.WithCompressedCaching)
}
