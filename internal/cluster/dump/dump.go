// Package dump reads a snapshot from a must-gather, an `oc adm inspect`, a
// `cluster-info dump`, an Insights archive or `kubectl get` output. Files are
// streamed, so memory follows what is kept and not what is read.
package dump

import (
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
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/vestige-k8s/vestige/internal/core/manifest"
	"github.com/vestige-k8s/vestige/internal/core/snapshot"
	"github.com/vestige-k8s/vestige/internal/sys/archive"
)

// Stdin is the path that stands for standard input.
const Stdin = "-"

type reader struct {
	builder          *snapshot.Builder
	objects, skipped atomic.Int64
	// firstFault is the error to give if the dump turns out to hold nothing else.
	firstFault atomic.Pointer[error]
	// spool is nil if the wanted objects are known from the start.
	spool *spool
}

// Read reads directories, archives and files as parts of one cluster. A damaged
// file among others is unread, as gathers are often cut short; alone, it is an error.
func Read(ctx context.Context, paths []string, stdin io.Reader, options snapshot.Options) (*snapshot.Snapshot, error) {
	r := &reader{builder: snapshot.NewBuilder(options)}
	if options.Revise != nil {
		r.spool = newSpool()
		defer r.spool.close()
	}
	for _, name := range paths {
		if err := r.path(ctx, name, stdin); err != nil {
			return nil, err
		}
	}
	if r.objects.Load() == 0 {
		if fault := r.firstFault.Load(); fault != nil {
			return nil, *fault
		}
		return nil, fmt.Errorf("%s: no Kubernetes object found; give a must-gather, a cluster-info dump or the output of 'kubectl get -o yaml'", label(strings.Join(paths, ", ")))
	}
	if r.spool != nil {
		revised, err := r.builder.Revise()
		if err == nil {
			err = r.spool.restore(r.builder, revised)
		}
		if err != nil {
			return nil, err
		}
	}
	s := r.builder.Snapshot()
	s.SkippedFiles = int(r.skipped.Load())
	return s, nil
}

func label(name string) string {
	if name == Stdin {
		return "standard input"
	}
	return name
}

func (r *reader) path(ctx context.Context, name string, stdin io.Reader) error {
	if name == Stdin {
		return r.stream(ctx, label(name), stdin)
	}
	info, err := os.Stat(name)
	switch {
	case err != nil:
		return fmt.Errorf("cannot read the dump %s: %w", name, errors.Unwrap(err))
	case info.IsDir():
		return r.directory(ctx, name)
	case archive.HasExtension(name):
		return within(name, archive.WalkFile(ctx, name, r.entries(ctx, name)))
	}
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	return r.stream(ctx, name, file)
}

func within(name string, err error) error {
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

// stream tells an archive from text by its content, since a pipe has no name to go by.
func (r *reader) stream(ctx context.Context, name string, content io.Reader) error {
	const tarMagicAt = 257
	buffered := bufio.NewReader(content)
	head, err := buffered.Peek(tarMagicAt + len("ustar"))
	if err != nil && !errors.Is(err, io.EOF) {
		return within(name, err)
	}
	switch has := func(magic string) bool { return bytes.HasPrefix(head, []byte(magic)) }; {
	case has("\x1f\x8b"):
		plain, err := gzip.NewReader(buffered)
		if err != nil {
			return within(name, err)
		}
		return r.stream(ctx, name, plain)
	case has("\x28\xb5\x2f\xfd"), len(head) > tarMagicAt && string(head[tarMagicAt:]) == "ustar":
		return within(name, new(archive.Walker).WalkTar(ctx, buffered, r.entries(ctx, name)))
	case has("PK\x03\x04"):
		return fmt.Errorf("%s: a zip archive cannot be streamed; give it as a file whose name ends in .zip", name)
	case has("\xfd7zXZ"), has("BZh"):
		return fmt.Errorf("%s: xz and bzip2 are not supported; decompress it into a pipe, as in: xz -dc FILE | vestige audit --from -", name)
	}
	if file, ok := content.(*os.File); ok {
		if info, err := file.Stat(); err == nil && info.Size() > MaxFileSize {
			return tooLarge(name)
		}
	}
	return r.file(ctx, name, newText(buffered))
}

func (r *reader) entries(ctx context.Context, archiveName string) archive.Visit {
	return func(entry archive.Entry, content io.Reader) error {
		if entry.Type != 0 {
			return nil
		}
		if !holdsObjects(entry.Name) {
			r.skipped.Add(1)
			return nil
		}
		return r.member(ctx, archiveName+"/"+entry.Name, entry.Size, content)
	}
}

// holdsObjects leaves out logs, and the resource forks that macOS adds to archives.
func holdsObjects(name string) bool {
	return manifest.HasExtension(name) && !strings.HasPrefix(path.Base(name), "._")
}

func (r *reader) directory(ctx context.Context, dir string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	walkErr := fs.WalkDir(root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		shown := filepath.Join(dir, name)
		switch {
		case err != nil:
			r.fault(shown, err)
		case entry.IsDir():
		case holdsObjects(name) && (entry.Type().IsRegular() || entry.Type() == fs.ModeSymlink):
			group.Go(func() error { return r.fileUnder(ctx, root, name, shown) })
		default:
			r.skipped.Add(1)
		}
		return ctx.Err()
	})
	if err := group.Wait(); err != nil {
		return err
	}
	return walkErr
}

// fileUnder opens through root, which follows no link out of the dump.
func (r *reader) fileUnder(ctx context.Context, root *os.Root, name, shown string) error {
	info, err := root.Stat(name)
	if err == nil && !info.Mode().IsRegular() {
		r.skipped.Add(1)
		return nil
	}
	var file *os.File
	if err == nil {
		file, err = root.Open(name)
	}
	if err != nil {
		r.fault(shown, err)
		return nil
	}
	defer file.Close()
	return r.member(ctx, shown, info.Size(), file)
}

// member reads one file among many.
func (r *reader) member(ctx context.Context, name string, size int64, content io.Reader) error {
	text := newText(content)
	// A kubectl that fails leaves its complaint, or nothing, in the file that it was to fill.
	if head := text.head(); namesKind(name) && (len(bytes.TrimSpace(head)) == 0 || !text.mentionsObjects() && manifest.IsErrorText(head)) {
		r.fault(name, fmt.Errorf("%s: the file is empty or holds an error message; dump it again", name))
		return nil
	}
	if size > 0 && !text.mentionsObjects() && !placeOf(name).expectsObjects {
		r.skipped.Add(1)
		return nil
	}
	if size > MaxFileSize {
		return tooLarge(name)
	}
	err := r.file(ctx, name, text)
	if fault, ok := errors.AsType[*manifest.Error](err); ok && !isLimit(fault) {
		r.fault(name, fault)
		return nil
	}
	return err
}

func (r *reader) fault(name string, err error) {
	r.firstFault.CompareAndSwap(nil, &err)
	r.builder.Unread("objects in "+name, err.Error())
}
