package edit

import (
	"bytes"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/vestige-k8s/vestige/internal/core/manifest"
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
	name := headerName(filepath.ToSlash(c.Path))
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

// headerName quotes a file's name as git and GNU diff do, if it would not stay one word of text. Both patch and git apply read that.
func headerName(name string) string {
	var b strings.Builder
	for rest := name; rest != ""; {
		r, size := utf8.DecodeRuneInString(rest)
		switch {
		case r == '"' || r == '\\':
			b.WriteString(`\` + rest[:size])
		case unicode.IsGraphic(r) && r != utf8.RuneError:
			b.WriteString(rest[:size])
		default:
			for _, c := range []byte(rest[:size]) {
				fmt.Fprintf(&b, `\%03o`, c)
			}
		}
		rest = rest[size:]
	}
	if b.String() == name && !strings.Contains(name, " ") {
		return name
	}
	return `"` + b.String() + `"`
}

// withoutSecrets rewrites a diff to show no line of a Secret. A hunk that replaces one becomes a
// comment, and comments come first, as patch takes one between hunks for the end of the file's diff.
func (c Change) withoutSecrets(diff string) string {
	head, _, _ := strings.Cut(diff, "\n@@")
	var notes, body string
	grown := 0
	for _, h := range hunks(diff[min(len(head)+1, len(diff)):]) {
		if h.removed > 0 && c.showsSecret(h.old+1, h.old+h.removed) {
			notes += fmt.Sprintf("# The edit to %q, line %d, is left out, as it may show a Secret's value; --write makes it.\n", filepath.ToSlash(c.Path), h.old+1)
			continue
		}
		// Without the line that follows, git apply would put the hunk at the end of the file.
		if next := h.old + h.removed + 1; h.next != "" && (strings.TrimSpace(h.next) == "---" || !c.showsSecret(next, next)) {
			h.removed, h.added, h.text = h.removed+1, h.added+1, h.text+h.next
		}
		body += fmt.Sprintf("@@ -%d,%d +%d,%d @@\n%s", h.old+min(h.removed, 1), h.removed, h.old+grown+min(h.added, 1), h.added, h.text)
		grown += h.added - h.removed
	}
	if body == "" {
		return notes
	}
	return notes + head + "\n" + body
}

func (c Change) showsSecret(first, last int) bool {
	return slices.ContainsFunc(c.secrets, func(s span) bool { return first <= s.last && s.first <= last })
}

// hunk is one run of changed lines, after so many lines of the old text.
type hunk struct {
	old, removed, added int
	// next is the unchanged line after it, if there is one, as the diff has it.
	text, next string
}

// hunks splits the body of a unified diff at its unchanged lines.
func hunks(body string) (found []hunk) {
	var h hunk
	for line := range strings.Lines(body) {
		switch line[0] {
		case '-':
			h.removed, h.text = h.removed+1, h.text+line
		case '+':
			h.added, h.text = h.added+1, h.text+line
		case '\\': // "No newline at end of file", which belongs to the line before
			if n := len(found); h.text != "" {
				h.text += line
			} else if n > 0 && found[n-1].old+found[n-1].removed+1 == h.old {
				found[n-1].next += line
			}
		case '@':
			_, _ = fmt.Sscanf(line, "@@ -%d", &h.old) // the differ wrote it
			h.old--
		default:
			h.next = line
			if h.text != "" {
				found = append(found, h)
			}
			h = hunk{old: h.old + h.removed + 1}
		}
	}
	if h.text != "" {
		found = append(found, h)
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
