// Package report renders a finding.Report for people and for tools. Every format
// is a pure function of the report, so saved JSON renders as the run itself did.
package report

import (
	"io"

	"github.com/vestige-k8s/vestige/internal/core/finding"
)

// Format is a value of -o.
type Format string

// The formats.
const (
	Text     Format = "text"
	JSON     Format = "json"
	SARIF    Format = "sarif"
	Markdown Format = "markdown"
	HTML     Format = "html"
	Notes    Format = "notes"
)

// Formats lists them.
func Formats() []Format { return []Format{Text, JSON, SARIF, Markdown, HTML, Notes} }

// Options tune a format. None changes JSON, which always holds everything.
type Options struct {
	// All shows every finding in full, bookkeeping too.
	All bool
	// Color and Width describe the terminal; a Width of 0 means none.
	Color bool
	Width int
}

// Write renders a normalized report.
func Write(w io.Writer, r *finding.Report, format Format, options Options) error {
	if format != JSON && !options.All {
		r = foldCRDs(r)
	}
	switch format {
	case JSON:
		return WriteJSON(w, r)
	case SARIF:
		return writeSARIF(w, r, options)
	case Markdown:
		return writeMarkdown(w, r, options)
	case Notes:
		return writeNotes(w, r, options)
	case HTML:
		return writeHTML(w, r, options)
	}
	return writeText(w, r, options)
}
