// Package archive reads tar and zip archives and image layers, within limits
// and without letting an entry name anything outside the archive.
package archive

import (
	"archive/tar"
	"archive/zip"
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"

	"github.com/klauspost/compress/zstd"
)

// Limits on one archive or image.
const (
	MaxSize    = 8 << 30
	maxEntries = 2_000_000
	maxDepth   = 200
)

// ErrTooLarge reports an archive or image above MaxSize.
var ErrTooLarge = errors.New("unpacks to more than the limit of 8 GiB per archive or image")

// Entry is a file, folder or link in an archive.
type Entry struct {
	// Name is clean, relative and slash-separated.
	Name string
	// Type is 0, fs.ModeDir or fs.ModeSymlink.
	Type fs.FileMode
	Size int64
	// Link is a symbolic link's target, unchecked. A hard link is given as a symbolic one.
	Link string
}

// Visit is called for each entry in turn. The content is valid until it returns.
type Visit func(entry Entry, content io.Reader) error

// HasExtension reports whether a file is named as archives are.
func HasExtension(name string) bool { return Extension(name) != "" }

// Extension returns the ending that marks a name as an archive's, or "".
func Extension(name string) string {
	for _, ext := range [...]string{".tar", ".tgz", ".tar.gz", ".tar.zst", ".zip"} {
		if n := len(name) - len(ext); n >= 0 && strings.EqualFold(name[n:], ext) {
			return name[n:]
		}
	}
	return ""
}

// Walker streams archives, counting all that it reads against one set of limits. The zero value is ready.
type Walker struct {
	// Rooted takes absolute names as relative to the archive's top, as image layers mean them.
	Rooted bool
	// size is how much the entries seen so far unpack to.
	size    int64
	entries int
}

// WalkFile streams the archive at path, whose format is told by its content.
func WalkFile(ctx context.Context, path string, visit Visit) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	return new(Walker).Walk(ctx, io.NewSectionReader(file, 0, info.Size()), visit)
}

// Walk streams a zip or tar archive.
func (w *Walker) Walk(ctx context.Context, r *io.SectionReader, visit Visit) error {
	magic := make([]byte, 4)
	if _, err := r.ReadAt(magic, 0); err == nil && (string(magic) == "PK\x03\x04" || string(magic) == "PK\x05\x06") {
		return w.walkZip(ctx, r, visit)
	}
	return w.WalkTar(ctx, r, visit)
}

// WalkTar streams a tar archive: plain, gzip or zstd.
func (w *Walker) WalkTar(ctx context.Context, r io.Reader, visit Visit) error {
	plain, err := decompress(r)
	if err != nil {
		return damaged(err)
	}
	defer plain.Close()
	stream := interruptible{plain, ctx.Err}
	reader := tar.NewReader(stream)
	for {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			// The checksum of a compressed stream comes after the archive's end.
			_, err = io.Copy(io.Discard, io.LimitReader(stream, 1<<20))
			return damaged(err)
		} else if err != nil {
			return damaged(err)
		}
		entry := Entry{Name: header.Name, Size: header.Size}
		switch header.Typeflag {
		case tar.TypeReg, tar.TypeGNUSparse:
		case tar.TypeDir:
			entry.Type = fs.ModeDir
		case tar.TypeSymlink:
			entry.Type, entry.Link = fs.ModeSymlink, header.Linkname
		case tar.TypeLink:
			up := strings.Repeat("../", strings.Count(path.Clean("/"+header.Name), "/")-1)
			entry.Type, entry.Link = fs.ModeSymlink, up+strings.TrimLeft(header.Linkname, "/")
		default:
			entry.Type = fs.ModeIrregular
		}
		if err := w.offer(entry, reader, visit); err != nil {
			return err
		}
	}
}

func (w *Walker) walkZip(ctx context.Context, r *io.SectionReader, visit Visit) error {
	reader, err := zip.NewReader(r, r.Size())
	if err != nil {
		return damaged(err)
	}
	var total uint64
	for _, file := range reader.File {
		total += min(file.UncompressedSize64, MaxSize+1)
		if total > MaxSize {
			return ErrTooLarge
		}
	}
	for _, file := range reader.File {
		if err := errors.Join(ctx.Err(), w.offerZipped(ctx, file, visit)); err != nil {
			return err
		}
	}
	return nil
}

func (w *Walker) offerZipped(ctx context.Context, file *zip.File, visit Visit) error {
	content, err := file.Open()
	if err != nil {
		return damaged(err)
	}
	defer content.Close()
	// Some Windows tools write backslashes.
	entry := Entry{Name: strings.ReplaceAll(file.Name, `\`, "/"), Type: file.Mode().Type(), Size: int64(file.UncompressedSize64)}
	switch {
	case strings.HasSuffix(entry.Name, "/"):
		entry.Type = fs.ModeDir
	case entry.Type == fs.ModeSymlink:
		target, err := io.ReadAll(io.LimitReader(content, 4096))
		if err != nil {
			return damaged(err)
		}
		entry.Link = string(target)
	}
	return w.offer(entry, interruptible{content, ctx.Err}, visit)
}

// offer checks an entry, and passes it on unless it is the top folder, a device or the like.
func (w *Walker) offer(entry Entry, content io.Reader, visit Visit) error {
	if err := w.count(entry.Size); err != nil {
		return err
	}
	if w.entries++; w.entries > maxEntries {
		return errors.New("holds more than the limit of 2,000,000 entries")
	}
	written := entry.Name
	entry.Name = strings.ToValidUTF8(entry.Name, "\uFFFD")
	if w.Rooted {
		entry.Name = strings.TrimLeft(entry.Name, "/")
	}
	entry.Name = path.Clean(entry.Name)
	switch {
	case path.IsAbs(entry.Name) || entry.Name == ".." || strings.HasPrefix(entry.Name, "../"):
		return fmt.Errorf("entry %q reaches outside the archive", written)
	case strings.Count(entry.Name, "/") > maxDepth:
		return fmt.Errorf("an entry's folders nest more than the limit of %d deep", maxDepth)
	case entry.Name == "." || entry.Type != 0 && entry.Type != fs.ModeDir && entry.Type != fs.ModeSymlink:
		return nil
	}
	return visit(entry, content)
}

// count adds to the unpacked size, and fails once that is above MaxSize.
func (w *Walker) count(size int64) error {
	w.size += min(max(size, 0), MaxSize+1)
	if w.size > MaxSize {
		return ErrTooLarge
	}
	return nil
}

func decompress(r io.Reader) (io.ReadCloser, error) {
	buffered := bufio.NewReaderSize(r, 64<<10)
	magic, err := buffered.Peek(4)
	switch {
	case err != nil:
		return nil, err
	case bytes.HasPrefix(magic, []byte{0x1f, 0x8b}):
		return gzip.NewReader(buffered)
	case bytes.Equal(magic, []byte{0x28, 0xb5, 0x2f, 0xfd}):
		decoder, err := zstd.NewReader(buffered, zstd.WithDecoderConcurrency(1))
		if err != nil {
			return nil, err
		}
		return decoder.IOReadCloser(), nil
	}
	return io.NopCloser(buffered), nil
}

func damaged(err error) error {
	if err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	return fmt.Errorf("not a whole tar or zip archive: %w", err)
}

type interruptible struct {
	io.Reader
	stopped func() error
}

func (r interruptible) Read(p []byte) (int, error) {
	if err := r.stopped(); err != nil {
		return 0, err
	}
	return r.Reader.Read(p)
}
