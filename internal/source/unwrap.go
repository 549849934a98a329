package source

import (
	"context"
	"fmt"
	"io/fs"
	"slices"

	"github.com/vestige-k8s/vestige/internal/source/image"
	"github.com/vestige-k8s/vestige/internal/source/medium"
	"github.com/vestige-k8s/vestige/internal/source/tree"
	"github.com/vestige-k8s/vestige/internal/sys/archive"
)

// unpack replaces a release that is one archive with what the archive holds. It frees the packed files.
func unpack(ctx context.Context, packed medium.Files) (medium.Files, error) {
	defer packed.Free()
	content, err := archive.UnpackFile(ctx, packed.FS, packed.Tree().Path(packed.File))
	if err != nil {
		return medium.Files{}, err
	}
	files := medium.Files{FS: content, Close: content.Close}
	// Most archives wrap everything in one folder.
	top, _ := fs.ReadDir(content, ".")
	top = slices.DeleteFunc(top, func(entry fs.DirEntry) bool { return entry.Name()[0] == '.' || entry.Name() == "__MACOSX" })
	if len(top) == 1 && top[0].IsDir() && !packaged(files.Tree()) {
		files.Root = top[0].Name()
	}
	return files, nil
}

// soleImage opens the one image in a layout, and frees the layout.
func soleImage(ctx context.Context, layout tree.Tree, free func()) (medium.Files, error) {
	defer free()
	listing, err := image.Local{Tree: layout}.List(ctx)
	if err != nil {
		return medium.Files{}, err
	}
	if n := len(listing.Entries); n > 1 {
		return medium.Files{}, fmt.Errorf("holds %d images, not one release; give it as a source of its own", n)
	}
	files, err := listing.Entries[0].Open(ctx)
	if err == nil && files.File != "" {
		return unpack(ctx, files)
	}
	return files, err
}
