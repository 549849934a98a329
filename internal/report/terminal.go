package report

import (
	"bufio"
	"cmp"
	"io"
	"unicode/utf8"
)

// Style is a colour or weight on a terminal.
type Style = style

// The styles of a Page.
const (
	Plain  = plain
	Bold   = bold
	Dim    = dim
	Red    = red
	Green  = green
	Yellow = yellow
)

// Page writes terminal text as reports do, for a result that is not a finding.Report.
type Page struct{ page page }

// NewPage returns a page for the terminal that the options describe.
func NewPage(w io.Writer, options Options) *Page {
	return &Page{page{bufio.NewWriter(w), options.Color, min(max(cmp.Or(options.Width, maxWidth), minWidth), maxWidth)}}
}

// Paint makes text safe and styles it. All text from users must pass through it, Wrap or Table.
func (p *Page) Paint(s Style, text string) string { return p.page.paint(s, text) }

// Line writes painted parts as one line.
func (p *Page) Line(parts ...string) { p.page.line(parts...) }

// Wrap writes a paragraph, with lead before its first line and as much space before the rest.
func (p *Page) Wrap(lead string, s Style, text string) { p.page.wrap(lead, s, text) }

// Table writes rows of equal length in columns. The first row is the heading.
func (p *Page) Table(indent string, rows [][]string) {
	widths := make([]int, len(rows[0]))
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], utf8.RuneCountInString(Safe(cell)))
		}
	}
	widths[len(widths)-1] = 0
	s := dim
	for _, row := range rows {
		parts := []string{indent}
		for i, cell := range row {
			parts = append(parts, p.Paint(s, pad(Safe(cell), widths[i])), "  ")
		}
		p.Line(parts...)
		s = plain
	}
}

// Flush ends the page and returns the first error in writing it.
func (p *Page) Flush() error { return p.page.out.Flush() }
