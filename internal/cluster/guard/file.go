package guard

import (
	"errors"
	"fmt"
	"os"
	"slices"

	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/vestige-k8s/vestige/internal/core/manifest"
)

const (
	undoKind    = "VestigeUndo"
	undoVersion = 1
)

// UndoFile lists changes that were made, or were about to be. It may hold Secrets' values.
type UndoFile struct {
	Kind          string `json:"kind"`
	SchemaVersion int    `json:"schemaVersion"`
	// Server is the address of the cluster that was changed.
	Server  string   `json:"server"`
	Changes []Change `json:"changes"`
}

// Creates reports whether undoing the file would create an object.
func (f *UndoFile) Creates() bool {
	return slices.ContainsFunc(f.Changes, func(c Change) bool { return c.Action == Delete })
}

// ReadUndo reads an undo file.
func ReadUndo(path string) (*UndoFile, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	file, err := parseUndo(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return file, nil
}

func parseUndo(data []byte) (*UndoFile, error) {
	var file UndoFile
	if err := utiljson.Unmarshal(manifest.UTF8(data), &file); err != nil {
		return nil, fmt.Errorf("not an undo file, or a damaged one: %w", err)
	}
	switch {
	case file.Kind != undoKind:
		return nil, errors.New("not an undo file; give the one that 'vestige apply' or 'vestige fix cluster --apply' named")
	case file.SchemaVersion != undoVersion:
		return nil, fmt.Errorf("the undo file has version %d and this vestige reads version %d; use the vestige that wrote it", file.SchemaVersion, undoVersion)
	}
	for i, change := range file.Changes {
		if !change.undoable() {
			return nil, fmt.Errorf("change %d (%s) is incomplete; the file has been edited or damaged", i+1, change.ID)
		}
	}
	return &file, nil
}

func (c *Change) undoable() bool {
	if c.Kind == "" || c.Name == "" || c.UID == "" {
		return false
	}
	switch c.Action {
	case Remove, Set:
		return len(c.Fields) > 0 && !slices.ContainsFunc(c.Fields, func(f Field) bool { return len(f.Path) == 0 })
	case Adopt:
		return c.Manager != "" && len(c.Entries) == 1
	case Delete:
		return c.Saved.ID() == c.ID
	}
	return false
}
