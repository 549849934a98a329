// Package report renders a finding.Report for people and for tools. Every format
// is a pure function of the report, so saved JSON renders as the run itself did.
package report

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/vestige-k8s/vestige/internal/finding"
)

// Format is a value of -o.
type Format string

// The formats.
const (
	Text Format = "text"
	JSON Format = "json"
)

// Formats lists the formats' names.
func Formats() []string { return []string{string(Text), string(JSON)} }

// ParseFormat reads a format's name.
func ParseFormat(name string) (Format, error) {
	if !slices.Contains(Formats(), name) {
		return "", fmt.Errorf("unknown output format %q; choose from %s", name, strings.Join(Formats(), ", "))
	}
	return Format(name), nil
}

// Options tune a format. None changes JSON, which always holds everything.
type Options struct {
	// All shows every finding in full, bookkeeping too.
	All bool
	// FailOn, if set, is the severity from which the run fails, for the verdict.
	FailOn finding.Severity
	// Color and Width describe the terminal; a Width of 0 means none.
	Color bool
	Width int
}

// Write renders a normalized report.
func Write(w io.Writer, r *finding.Report, format Format, options Options) error {
	if format == JSON {
		return WriteJSON(w, r)
	}
	return writeText(w, r, options)
}
