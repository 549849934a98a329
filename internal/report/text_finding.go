package report

import (
	"cmp"
	"strings"
	"unicode/utf8"

	"github.com/vestige-k8s/vestige/internal/core/finding"
)

// maxItems bounds the lists inside one finding.
const maxItems = 3

// group writes what its findings share once, and then each in full or as a row.
func (t *textReport) group(g *group, full bool) {
	t.Line()
	t.Line(t.Paint(severityStyle(g.severity), strings.ToUpper(string(g.severity))), "  ", t.Paint(Bold, g.rule), t.Paint(Dim, " · "+Count(len(g.findings), "finding")))
	t.Wrap("  Why: ", Plain, g.why)
	if full {
		for _, f := range g.findings {
			t.finding(f)
		}
		return
	}
	for _, alike := range partition(g.findings, generalFix) {
		t.Wrap("  Fix: ", Green, generalFix(alike[0]))
		for _, same := range partition(alike, rowHeading) {
			t.Wrap("  ", Plain, rowHeading(same[0]))
			t.rows(same)
		}
	}
}

// generalFix leaves the field's name out, so that findings about different fields can share a fix.
func generalFix(f *finding.Finding) string {
	if len(f.Path) < 2 {
		return f.Fix.Summary
	}
	return strings.ReplaceAll(f.Fix.Summary, " "+fieldOf(f)+" ", " the field ")
}

func rowHeading(f *finding.Finding) string {
	if f.Message != "" {
		return strings.TrimPrefix(fieldOf(f)+": "+f.Message, ": ")
	}
	heading := cmp.Or(fieldOf(f), "The object") + " " + difference(f, valueLimit)
	if rules := ownRules(f); rules != "" {
		heading += " → " + rules
	}
	return heading
}

// rows gives each finding a line, and a serious one its cause too.
func (t *textReport) rows(findings []*finding.Finding) {
	width := 0
	for _, f := range findings {
		width = max(width, utf8.RuneCountInString(t.affected(f)))
	}
	for _, f := range findings {
		lead := "    "
		if cells := timeline(f, t.releases); cells != "" {
			lead += t.Paint(severityStyle(f.Severity), cells) + "  "
		}
		if width > 0 {
			lead += t.Paint(Plain, pad(t.affected(f), width)) + "  "
		}
		t.Line(lead, t.Paint(Bold, f.String()), "  ", t.Paint(Dim, tag(f)))
		const indent = "        "
		t.flags(indent+"with ", f)
		t.Wrap(indent+"install ", Dim, f.Install)
		t.Wrap(indent, Red, f.Error)
		if f.Severity.AtLeast(finding.High) {
			t.Wrap(indent, Dim, story(f))
		}
		t.Wrap(indent+"→ ", Red, victims(f))
		if f.Severity.AtLeast(finding.Medium) {
			t.Wrap(indent, Plain, strings.Join(t.notes(f), " "))
		} else {
			t.Wrap(indent, Dim, only(f))
		}
	}
}

func (t *textReport) flags(lead string, f *finding.Finding) {
	if flags := f.Flags(); flags != "" {
		t.Line(t.Paint(Dim, lead), t.Paint(Bold, flags))
	}
}

func (t *textReport) field(label string, s Style, text string) {
	const labelWidth = 9
	t.Wrap("    "+pad(label, labelWidth), s, text)
}

func (t *textReport) finding(f *finding.Finding) {
	const indent = "             "
	t.Line()
	t.Line("  ", t.Paint(Bold, f.String()), "  ", t.Paint(Dim, tag(f)))
	if f.Message != "" {
		t.Wrap("    ", Plain, f.Message)
		t.field("field", Plain, fieldOf(f))
	} else {
		t.Wrap("    ", Plain, strings.TrimSpace(fieldOf(f)+" "+difference(f, valueLimit)))
	}
	details, more := first(f.Details, maxItems, t.all)
	for _, d := range details {
		t.field("", Plain, detailText(d, valueLimit))
	}
	t.more(indent, more)
	t.flags("    with     ", f)
	t.field("install", Plain, f.Install)
	t.field("error", Red, f.Error)
	t.field(origin(f), Plain, t.releases.Ranges(f.BornIn))
	if cells := timeline(f, t.releases); cells != "" {
		t.Line("    ", t.Paint(Dim, "timeline "+t.Releases[0]), " ", t.Paint(severityStyle(f.Severity), cells), " ", t.Paint(Dim, t.Releases[len(t.Releases)-1]))
	}
	t.field("route", Plain, route(f.Via, t.releases))
	t.field("cause", Plain, story(f))
	for _, note := range t.notes(f) {
		t.field("note", Plain, note)
	}
	consequences, more := first(worstFirst(f.Consequences), maxItems, t.all)
	for _, c := range consequences {
		t.field("effect", Plain, consequenceText(c))
	}
	t.more(indent, more)
	t.field("fix", Green, f.Fix.Summary)
	if position, ok := t.location(f); ok {
		t.field("at", Plain, position.String())
	}
	if f.Fix.Command != "" {
		t.Line(indent, t.Paint(Dim, "$ "), t.Paint(Plain, f.Fix.Command))
	}
}
