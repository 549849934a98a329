// Package report renders a finding.Report for people and for tools. No format
// needs more of the run than the report, so saved JSON renders as the run itself did.
package report

import (
	"io"
	"io/fs"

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
	// Checkout holds the files that SARIF's results point at, for their fingerprints. It may be nil.
	Checkout fs.FS
}

// Write renders a normalized report.
func Write(w io.Writer, r *finding.Report, format Format, options Options) error {
	if format == JSON {
		return WriteJSON(w, r)
	}
	o := newOutline(r, options.All)
	switch format {
	case SARIF:
		return writeSARIF(w, o, options.Checkout)
	case Markdown:
		return writeMarkdown(w, o)
	case Notes:
		return writeNotes(w, o)
	case HTML:
		return writeHTML(w, o)
	}
	return writeText(NewPage(w, options), o)
}
