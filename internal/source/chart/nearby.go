package chart

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"

	"github.com/vestige-k8s/vestige/internal/source/tree"
)

// Fits reports whether a version of the chart will do.
func (d Dependency) Fits(version string) bool {
	return d.Version == "" || chartutil.IsCompatibleRange(d.Version, version)
}

// Nearby returns the archive of a dependency that lies in the charts/ of the tree's chart, or in a folder beside it; nil if none fits.
func Nearby(t tree.Tree, d Dependency) []byte {
	vendored, _ := fs.ReadDir(t.FS, t.Path("charts"))
	for _, entry := range slices.Backward(vendored) {
		rest, isNamed := strings.CutPrefix(entry.Name(), d.Name+"-")
		if version, isArchive := strings.CutSuffix(rest, ".tgz"); isNamed && isArchive && d.Fits(version) {
			if tgz, err := t.ReadFile(path.Join("charts", entry.Name())); err == nil {
				return tgz
			}
		}
	}
	for _, parent := range [...]string{"charts", ".."} {
		folder := tree.Tree{FS: t.FS, Root: t.Path(path.Join(parent, d.Name))}
		if name, version := Identify(folder); name == d.Name && d.Fits(version) {
			if tgz, err := pack(folder, name); err == nil {
				return tgz
			}
		}
	}
	return nil
}

// pack makes an archive of a chart's folder, as 'helm package' does.
func pack(t tree.Tree, name string) ([]byte, error) {
	files, err := readDir(t, ".")
	if err != nil {
		return nil, err
	}
	var packed bytes.Buffer
	zipper := gzip.NewWriter(&packed)
	archive := tar.NewWriter(zipper)
	for _, f := range files {
		if err := archive.WriteHeader(&tar.Header{Name: path.Join(name, f.Name), Size: int64(len(f.Data)), Mode: 0o644}); err != nil {
			return nil, err
		}
		if _, err := archive.Write(f.Data); err != nil {
			return nil, err
		}
	}
	err = errors.Join(archive.Close(), zipper.Close())
	return packed.Bytes(), err
}
