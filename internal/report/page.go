package report

import (
	"bufio"
	"strings"
	"unicode/utf8"

	"github.com/vestige-k8s/vestige/internal/finding"
)

// style is an ANSI select-graphic-rendition code.
type style string

const (
	plain  style = ""
	bold   style = "1"
	dim    style = "2"
	red    style = "1;31"
	green  style = "32"
	yellow style = "1;33"
	blue   style = "1;34"
	purple style = "1;35"
)

func severityStyle(s finding.Severity) style {
	switch s {
	case finding.Critical:
		return purple
	case finding.High:
		return red
	case finding.Medium:
		return yellow
	case finding.Low:
		return blue
	}
	return dim
}

// page writes terminal text. All text passes through paint, which makes it safe.
type page struct {
	out   *bufio.Writer
	color bool
	width int
}

func (p *page) paint(s style, text string) string {
	text = Safe(text)
	if !p.color || s == plain || text == "" {
		return text
	}
	return "\x1b[" + string(s) + "m" + text + "\x1b[0m"
}

// line writes painted parts. The writer keeps its first error for Flush.
func (p *page) line(parts ...string) {
	_, _ = p.out.WriteString(strings.TrimRight(strings.Join(parts, ""), " ") + "\n")
}

// wrap writes a paragraph, with lead before its first line and as much space before the rest.
func (p *page) wrap(lead string, s style, text string) {
	margin := utf8.RuneCountInString(lead)
	for _, line := range fold(Safe(text), p.width-margin) {
		p.line(p.paint(dim, lead), p.paint(s, line))
		lead = strings.Repeat(" ", margin)
	}
}

// fold breaks text at spaces into lines of at most width characters, where it can.
func fold(text string, width int) []string {
	var lines []string
	used := 0
	for word := range strings.SplitSeq(text, " ") {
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
