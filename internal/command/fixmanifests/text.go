package fixmanifests

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/manifest/edit"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/words"
	"github.com/vestige-k8s/vestige/internal/report"
)

// maxListed is how many findings are named for each reason that they are left.
const maxListed = 5

// WriteText says what the plan edits, what it withholds, and what is left and why.
func (p *Plan) WriteText(w io.Writer, written bool, options report.Options) error {
	page := report.NewPage(w, options)
	page.Wrap("", report.Bold, p.headline(written))
	if ready := p.With(Ready); written && len(ready) > 0 {
		page.Line()
		for _, e := range ready {
			page.Line("  ", page.Paint(report.Plain, e.String()))
		}
	}
	for _, e := range p.With(Ready) {
		if e.Caution != "" {
			writeEdit(page, "CHECK", report.Yellow, e)
		}
	}
	for _, e := range p.With(Manual) {
		writeEdit(page, "BY HAND", report.Yellow, e)
		if err := writeSnippet(page, e); err != nil {
			return err
		}
	}
	for _, e := range p.With(Withheld) {
		writeEdit(page, "WITHHELD", report.Red, e)
	}
	if slices.ContainsFunc(p.With(Withheld), func(e *Edit) bool { return len(e.objections) > 0 && !slices.Contains(e.Reasons, useless) }) {
		page.Line()
		page.Wrap("", report.Dim, "To make a withheld edit anyway, pass --accept with the rule that it breaks.")
	}
	p.writeLeft(page)
	if n := len(p.After.Unknown); n > 0 {
		page.Line()
		page.Wrap("", report.Dim, "The replay could not decide "+report.Count(n, "thing")+"; 'vestige replay' lists them.")
	}
	page.Unread(p.Unread)
	return page.Flush()
}

func (p *Plan) headline(written bool) string {
	ready := len(p.With(Ready))
	if ready == 0 {
		return "vestige makes no edit to " + p.Target + "."
	}
	verb, next := "Would make", " Add --write to edit the files."
	if written {
		verb, next = "Made", ""
	} else if len(p.Unread) > 0 {
		next = " Some input could not be read, so --write also needs --allow-incomplete."
	}
	return fmt.Sprintf("%s %s to %s of %s, checked by a replay of the result.%s",
		verb, report.Count(ready, "edit"), report.Count(len(p.Changes), "file"), p.Target, next)
}

// String says what the edit does.
func (e *Edit) String() string {
	switch e.Op {
	case finding.AddDeleteManifest:
		return e.ID.String() + ": add a delete manifest"
	case finding.ShipAgain:
		return fmt.Sprintf("%s: ship it again, with %s set to %s", e.ID, e.Path, finding.Text(e.Value))
	}
	return fmt.Sprintf("%s: set %s to %s", e.ID, e.Path, finding.Text(e.Value))
}

func writeEdit(page *report.Page, word string, style report.Style, e *Edit) {
	page.Line()
	page.Line(page.Paint(style, word), "  ", page.Paint(report.Bold, e.String()))
	page.Wrap("  in   ", report.Plain, e.Location.String())
	for _, reason := range e.Reasons {
		page.Wrap("  why  ", report.Plain, reason)
	}
	page.Wrap("  note ", report.Plain, e.Caution)
}

// writeSnippet shows the YAML to merge into the manifest. An object that is
// shipped again is not shown whole, as it may be a Secret.
func writeSnippet(page *report.Page, e *Edit) error {
	var snippet object.Object
	if e.Op == finding.AddDeleteManifest {
		snippet = e.added.Object
	} else {
		snippet = edit.With(snippet, e.Path, e.Value)
	}
	text, err := edit.Stream([]object.Object{snippet})
	for line := range strings.Lines(string(text)) {
		page.Line("       ", page.Paint(report.Green, strings.TrimSuffix(line, "\n")))
	}
	return err
}

func (p *Plan) writeLeft(page *report.Page) {
	var reasons []string
	for _, left := range p.Left {
		if !slices.Contains(reasons, left.Why) {
			reasons = append(reasons, left.Why)
		}
	}
	for _, why := range reasons {
		same := slices.DeleteFunc(slices.Clone(p.Left), func(left Left) bool { return left.Why != why })
		page.Line()
		page.Line(page.Paint(report.Bold, "LEFT"), "  ", report.Count(len(same), "finding"), ": ", why)
		shown := same[:min(len(same), maxListed)]
		for i, left := range shown {
			f := left.Finding
			page.Line("  ", page.Paint(report.Plain, fmt.Sprintf("%-8s %s  %s", f.Severity, strings.TrimSpace(fmt.Sprint(f.ID, " ", f.Path)), f.Key)))
			if why == noEdit && (i+1 == len(shown) || shown[i+1].Finding.Fix.Summary != f.Fix.Summary) {
				page.Wrap("           ", report.Dim, f.Fix.Summary)
			}
		}
		if more := len(same) - maxListed; more > 0 {
			page.Line("  ", page.Paint(report.Dim, "… "+words.More(more)+"; -o json lists them"))
		}
	}
}
