package archive

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"io/fs"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/klauspost/compress/zstd"

	"github.com/vestige-k8s/vestige/internal/sys/vfs"
)

// tarOf gives each regular file its name as content, unless the header declares a size, where the archive ends.
func tarOf(headers ...tar.Header) []byte {
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	for _, h := range headers {
		if h.Size > 0 {
			_ = w.WriteHeader(&h)
			return out.Bytes()
		}
		if h.Typeflag == 0 {
			h.Size = int64(len(h.Name))
		}
		_ = w.WriteHeader(&h)
		_, _ = w.Write([]byte(h.Name)[:h.Size])
	}
	w.Close()
	return out.Bytes()
}

func link(name, target string) tar.Header {
	return tar.Header{Name: name, Typeflag: tar.TypeSymlink, Linkname: target}
}

func zipOf(names ...string) []byte {
	var out bytes.Buffer
	w := zip.NewWriter(&out)
	for _, name := range names {
		file, _ := w.Create(name)
		_, _ = file.Write([]byte(strings.ReplaceAll(name, `\`, "/")))
	}
	w.Close()
	return out.Bytes()
}

func gzipped(data []byte) []byte {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write(data)
	w.Close()
	return out.Bytes()
}

func unpack(ctx context.Context, data []byte) (*FS, error) {
	return Unpack(ctx, io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))))
}

func TestEveryFormatGivesTheSameFiles(t *testing.T) {
	plain := tarOf(tar.Header{Name: "./", Typeflag: tar.TypeDir}, tar.Header{Name: "a/b/c"}, tar.Header{Name: "d"}, tar.Header{Name: "pipe", Typeflag: tar.TypeFifo})
	encoder, _ := zstd.NewWriter(nil)
	for name, data := range map[string][]byte{
		"tar": plain, "gzip": gzipped(plain), "zstd": encoder.EncodeAll(plain, nil), "zip": zipOf("a/b/c", "d"), "zip from Windows": zipOf(`a\b\c`, "d"),
	} {
		t.Run(name, func(t *testing.T) {
			files, err := unpack(t.Context(), data)
			if err != nil {
				t.Fatal(err)
			}
			if err := fstest.TestFS(files, "a/b/c", "d"); err != nil {
				t.Error(err)
			}
			if text, err := fs.ReadFile(files, "a/b/c"); string(text) != "a/b/c" {
				t.Errorf("content = %q, %v", text, err)
			}
		})
	}
}

func TestBadArchivesAreRefused(t *testing.T) {
	var hugeZip bytes.Buffer
	w := zip.NewWriter(&hugeZip)
	_, _ = w.CreateRaw(&zip.FileHeader{Name: "huge", UncompressedSize64: MaxSize + 1})
	w.Close()
	whole := gzipped(tarOf(tar.Header{Name: "a"}))
	for name, test := range map[string]struct {
		data []byte
		want string
	}{
		"a path that climbs":   {tarOf(tar.Header{Name: "a/../../b"}), "reaches outside"},
		"an absolute path":     {tarOf(tar.Header{Name: "/a"}), "reaches outside"},
		"a zip that climbs":    {zipOf(`..\b`), "reaches outside"},
		"a tar above the size": {gzipped(tarOf(tar.Header{Name: "huge", Size: MaxSize + 1})), "8 GiB"},
		"a zip above the size": {hugeZip.Bytes(), "8 GiB"},
		"too deep":             {tarOf(tar.Header{Name: strings.Repeat("a/", 300) + "b"}), "200 deep"},
		"cut short":            {whole[:len(whole)-4], "not a whole"},
		"empty":                {nil, "not a whole"},
		"a web page":           {[]byte("<html>Not found</html>"), "not a whole"},
	} {
		t.Run(name, func(t *testing.T) {
			if _, err := unpack(t.Context(), test.data); err == nil || !strings.Contains(err.Error(), test.want) {
				t.Errorf("error = %v, want %q", err, test.want)
			}
		})
	}
}

func TestLinksStayInside(t *testing.T) {
	files, err := unpack(t.Context(), tarOf(tar.Header{Name: "a/file"}, link("b/relative", "../a/file"), link("folder", "a"),
		tar.Header{Name: "b/hard", Typeflag: tar.TypeLink, Linkname: "a/file"}, link("up", "../a/file"), link("absolute", "/a/file"), link("loop", "loop")))
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"b/relative", "b/hard", "folder/file"} {
		if text, err := fs.ReadFile(files, name); string(text) != "a/file" {
			t.Errorf("%s = %q, %v", name, text, err)
		}
	}
	for _, name := range []string{"up", "absolute"} {
		if _, err := fs.ReadFile(files, name); !errors.Is(err, vfs.ErrEscapes) {
			t.Errorf("%s: %v", name, err)
		}
	}
	if _, err := fs.ReadFile(files, "loop"); err == nil {
		t.Error("a loop was read")
	}
}

func TestContentBeyondMemoryGoesToDisk(t *testing.T) {
	files := NewFS()
	defer files.Close()
	files.held = maxInMemory
	for _, name := range []string{"first", "second"} {
		if err := files.Add(Entry{Name: name, Size: int64(len(name))}, strings.NewReader(name)); err != nil {
			t.Fatal(err)
		}
	}
	if text, err := fs.ReadFile(files, "second"); string(text) != "second" || files.spill == nil {
		t.Errorf("content = %q, %v", text, err)
	}
}

func TestInterruptStopsUnpacking(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for _, data := range [][]byte{tarOf(tar.Header{Name: "a"}), zipOf("a")} {
		if _, err := unpack(ctx, data); !errors.Is(err, context.Canceled) {
			t.Errorf("error = %v", err)
		}
	}
}

func FuzzUnpack(f *testing.F) {
	f.Add(tarOf(tar.Header{Name: "a/b"}, link("a", "b"), link("c", "../d")))
	f.Add(gzipped(tarOf(tar.Header{Name: "a"})))
	f.Add(zipOf("a/", "a/b"))
	f.Fuzz(func(t *testing.T, data []byte) {
		files, err := unpack(t.Context(), data)
		if err != nil {
			return
		}
		defer files.Close()
		if err := fs.WalkDir(files, ".", func(_ string, _ fs.DirEntry, err error) error { return err }); err != nil {
			t.Errorf("what was unpacked cannot be listed: %v", err)
		}
	})
}

func TestTooManyEntriesAreRefused(t *testing.T) {
	// The walker has met all but one of its allowance in earlier layers.
	w, visited := Walker{entries: maxEntries - 1}, 0
	err := w.WalkTar(t.Context(), bytes.NewReader(tarOf(tar.Header{Name: "a"}, tar.Header{Name: "b"})), func(Entry, io.Reader) error {
		visited++
		return nil
	})
	if visited != 1 || err == nil || !strings.Contains(err.Error(), "limit of 2,000,000 entries") {
		t.Errorf("visited %d, then: %v", visited, err)
	}
}
