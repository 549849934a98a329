package edit

import (
	"bytes"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/vestige-k8s/vestige/internal/manifest"
)

// Change is a file's content before and after. Before is nil for a new file.
type Change struct {
	Path          string
	Before, After []byte

	// secrets are the lines of Before that a diff must not show.
	secrets []span
}

type span struct{ first, last int }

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
	if len(c.secrets) > 0 {
		return c.withoutSecrets(text)
	}
	return text
}

// withoutSecrets rewrites a diff with no context. A hunk that replaces a Secret's own line becomes a comment.
func (c Change) withoutSecrets(diff string) string {
	head, _, _ := strings.Cut(diff, "\n@@")
	out := head + "\n"
	for _, h := range hunks(diff[min(len(out), len(diff)):]) {
		if h.removed > 0 && slices.ContainsFunc(c.secrets, func(s span) bool { return h.old < s.last && s.first <= h.old+h.removed }) {
			out += fmt.Sprintf("# The edit to line %d is left out, as it may show a Secret's value; --write makes it.\n", h.old+1)
		} else {
			out += fmt.Sprintf("@@ -%d,%d +%d,%d @@\n%s", h.old+min(h.removed, 1), h.removed, h.new+min(h.added, 1), h.added, h.text)
		}
	}
	return out
}

// hunk is one run of changed lines, after so many lines of the old and the new text.
type hunk struct {
	old, new, removed, added int
	text                     string
}

// hunks splits the body of a unified diff at its unchanged lines.
func hunks(body string) (found []hunk) {
	var h hunk
	// The added line ends the last run.
	for line := range strings.Lines(body + " ") {
		switch {
		case line[0] == '-':
			h.removed, h.text = h.removed+1, h.text+line
		case line[0] == '+':
			h.added, h.text = h.added+1, h.text+line
		case line[0] == '\\' && h.text != "": // "No newline at end of file"
			h.text += line
		default:
			if h.text != "" {
				found = append(found, h)
			}
			h = hunk{old: h.old + h.removed + 1, new: h.new + h.added + 1}
			if line[0] == '@' {
				_, _ = fmt.Sscanf(line, "@@ -%d,%d +%d", &h.old, new(int), &h.new) // the differ wrote it
				h.old, h.new = h.old-1, h.new-1
			}
		}
	}
	return found
}

// readable decodes UTF-16. A UTF-8 byte order mark stays, as patch must match it.
func readable(data []byte) []byte {
	if text := manifest.UTF8(data); !bytes.HasSuffix(data, text) {
		return text
	}
	return data
}
