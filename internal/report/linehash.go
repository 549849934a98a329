package report

import (
	"fmt"
	"io/fs"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/vestige-k8s/vestige/internal/core/object"
)

// maxHashedSize is the largest file that is read for its fingerprints.
const maxHashedSize = 16 << 20

// lineHashes holds the fingerprints of a checkout's lines, reading each file once.
type lineHashes struct {
	checkout fs.FS
	byFile   map[string][]string
}

func newLineHashes(checkout fs.FS) *lineHashes {
	return &lineHashes{checkout, map[string][]string{}}
}

// at returns a line's fingerprint, or "" if it cannot be sure of it.
func (h *lineHashes) at(p object.Position) string {
	hashes, known := h.byFile[p.File]
	if !known {
		hashes = h.read(p.File)
		h.byFile[p.File] = hashes
	}
	if p.Line > len(hashes) {
		return ""
	}
	return hashes[p.Line-1]
}

func (h *lineHashes) read(file string) []string {
	if h.checkout == nil {
		return nil
	}
	if info, err := fs.Stat(h.checkout, file); err != nil || !info.Mode().IsRegular() || info.Size() > maxHashedSize {
		return nil
	}
	data, err := fs.ReadFile(h.checkout, file)
	// Node and Go do not replace invalid bytes alike.
	if err != nil || !utf8.Valid(data) {
		return nil
	}
	return hashLines(string(data))
}

// hashLines gives each line the primaryLocationLineHash of github/codeql-action (src/fingerprints.ts): a hash
// of the next 100 UTF-16 units that are not blanks, and the number of lines so far that have that hash.
func hashLines(text string) []string {
	const window, base, endOfFile = 100, 37, "\uffff"
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n", " ", "", "\t", "").Replace(text)
	units := utf16.Encode([]rune(text + endOfFile + strings.Repeat("\x00", window)))
	var hashes []string
	seen := map[uint64]int{}
	for start := range len(units) - window {
		if start > 0 && units[start-1] != '\n' {
			continue
		}
		var sum uint64
		for _, unit := range units[start : start+window] {
			sum = sum*base + uint64(unit)
		}
		seen[sum]++
		hashes = append(hashes, fmt.Sprintf("%x:%d", sum, seen[sum]))
	}
	return hashes
}
