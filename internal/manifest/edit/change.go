package edit

import (
	"bytes"
	"path/filepath"
	"strings"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/vestige-k8s/vestige/internal/manifest"
)

// Change is a file's content before and after. Before is nil for a new file.
type Change struct {
	Path          string
	Before, After []byte
}

// Empty reports whether the file stays as it is.
func (c Change) Empty() bool { return bytes.Equal(c.Before, c.After) }

// Diff returns the change as a unified diff, for patch -p0.
func (c Change) Diff() string {
	name := filepath.ToSlash(c.Path)
	old := name
	if c.Before == nil {
		old = "/dev/null"
	}
	text := string(diff.Diff(old, readable(c.Before), name, readable(c.After)))
	// The first line only repeats the names.
	_, text, _ = strings.Cut(text, "\n")
	return text
}

// readable decodes UTF-16. A UTF-8 byte order mark stays, as patch must match it.
func readable(data []byte) []byte {
	if text := manifest.UTF8(data); !bytes.HasSuffix(data, text) {
		return text
	}
	return data
}
