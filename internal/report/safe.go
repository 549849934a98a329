package report

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Safe makes users' text harmless on one line of a terminal or a CI log. Control
// characters, line breaks, direction overrides and invalid bytes become Go escapes.
func Safe(text string) string {
	var b strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if unicode.IsGraphic(r) && (r != utf8.RuneError || size > 1) {
			b.WriteString(text[:size])
		} else {
			b.WriteString(strings.Trim(strconv.Quote(text[:size]), `"`))
		}
		text = text[size:]
	}
	return b.String()
}

// SafeLines is Safe for text whose line breaks and tabs are its layout, such as a diff.
func SafeLines(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		cells := strings.Split(line, "\t")
		for j, cell := range cells {
			cells[j] = Safe(cell)
		}
		lines[i] = strings.Join(cells, "\t")
	}
	return strings.Join(lines, "\n")
}
