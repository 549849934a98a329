package report

import (
	"bufio"
	"cmp"
	"io"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/vestige-k8s/vestige/internal/core/finding"
)

// Style is an ANSI select-graphic-rendition code.
type Style string

// The styles.
const (
	Plain  Style = ""
	Bold   Style = "1"
	Dim    Style = "2"
	Red    Style = "1;31"
	Green  Style = "32"
	Yellow Style = "1;33"
	blue   Style = "1;34"
	purple Style = "1;35"
)

func severityStyle(s finding.Severity) Style {
	switch s {
	case finding.Critical:
		return purple
	case finding.High:
		return Red
	case finding.Medium:
		return Yellow
	case finding.Low:
		return blue
	}
	return Dim
}

// The widths that text is wrapped to, whatever the terminal's.
const minWidth, maxWidth = 60, 120

// Page writes terminal text.
type Page struct {
	out   *bufio.Writer
	color bool
	width int
}

// NewPage returns a page for the terminal that the options describe.
func NewPage(w io.Writer, options Options) *Page {
	return &Page{bufio.NewWriter(w), options.Color, min(max(cmp.Or(options.Width, maxWidth), minWidth), maxWidth)}
}

// Paint makes text safe and styles it. All text from users must pass through it, Wrap or Table.
func (p *Page) Paint(s Style, text string) string {
	text = Safe(text)
	if !p.color || s == Plain || text == "" {
		return text
	}
	return "\x1b[" + string(s) + "m" + text + "\x1b[0m"
}

// Line writes painted parts. The writer keeps its first error for Flush.
func (p *Page) Line(parts ...string) {
	_, _ = p.out.WriteString(strings.TrimRight(strings.Join(parts, ""), " ") + "\n")
}

// Wrap writes a paragraph, with lead before its first line and as much space before the rest.
func (p *Page) Wrap(lead string, s Style, text string) {
	margin := utf8.RuneCountInString(lead)
	for _, line := range fold(Safe(text), p.width-margin) {
		p.Line(p.Paint(Dim, lead), p.Paint(s, line))
		lead = strings.Repeat(" ", margin)
	}
}

// Table writes rows of equal length in columns. The first row is the heading.
func (p *Page) Table(indent string, rows [][]string) {
	widths := make([]int, len(rows[0]))
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], utf8.RuneCountInString(Safe(cell)))
		}
	}
	widths[len(widths)-1] = 0
	s := Dim
	for _, row := range rows {
		parts := []string{indent}
		for i, cell := range row {
			parts = append(parts, p.Paint(s, pad(Safe(cell), widths[i])), "  ")
		}
		p.Line(parts...)
		s = Plain
	}
}

// Flush ends the page and returns the first error in writing it.
func (p *Page) Flush() error { return p.out.Flush() }

// wordPattern matches a word and the space after it. A flag with a quoted value
// is one word, as a line break inside the quotes would be pasted with it.
var wordPattern = regexp.MustCompile(`(?:--[a-z-]+[ =](?:'[^']*'|\\')+)?[^ ]* `)

// fold breaks text at spaces into lines of at most width characters, where it can.
func fold(text string, width int) []string {
	var lines []string
	used := 0
	for _, word := range wordPattern.FindAllString(text+" ", -1) {
		word = word[:len(word)-1]
		length := utf8.RuneCountInString(word)
		// A CI runner takes a line that starts with "::" as a command.
		stays := word == "" || strings.HasPrefix(word, "::")
		if len(lines) > 0 && (used+1+length <= width || stays) {
			lines[len(lines)-1] += " " + word
			used += 1 + length
		} else if word != "" {
			lines, used = append(lines, word), length
		}
	}
	return lines
}

func pad(text string, width int) string {
	return text + strings.Repeat(" ", max(0, width-utf8.RuneCountInString(text)))
}
