// Package editfile reads the manifests that a command edits, and writes the edits.
package editfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/vestige-k8s/vestige/internal/core/manifest/edit"
	"github.com/vestige-k8s/vestige/internal/sys/atomicfile"
)

// Under reads files to edit. It follows no link out of dir, where an edit could change another release.
// A name that starts with ../ is one of an operator's assets, and is confined to the folder that it names in the same way.
func Under(dir string) edit.ReadFunc {
	return func(name string) ([]byte, error) {
		root := dir
		for strings.HasPrefix(name, "../") {
			root, name = filepath.Join(root, ".."), strings.TrimPrefix(name, "../")
		}
		file, err := os.OpenInRoot(root, filepath.FromSlash(name))
		if err != nil {
			return nil, err
		}
		defer file.Close()
		return io.ReadAll(file)
	}
}

// Write writes nothing if any of the files is not as it was read.
func Write(changes []edit.Change) error {
	for _, change := range changes {
		now, err := os.ReadFile(change.Path)
		switch {
		case change.Before == nil && errors.Is(err, fs.ErrNotExist):
		case err != nil:
			return err
		case change.Before == nil:
			return fmt.Errorf("%s is in the way; rename it and run again. Nothing was written", change.Path)
		case !bytes.Equal(now, change.Before):
			return fmt.Errorf("%s changed while vestige ran; run again. Nothing was written", change.Path)
		}
	}
	for _, change := range changes {
		mode := fs.FileMode(0o644)
		if info, err := os.Stat(change.Path); err == nil {
			mode = info.Mode().Perm()
		}
		if err := os.MkdirAll(filepath.Dir(change.Path), 0o755); err != nil {
			return err
		}
		if err := atomicfile.Write(change.Path, change.After, mode); err != nil {
			return err
		}
	}
	return nil
}
