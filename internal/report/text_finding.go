package report

import (
	"strings"

	"github.com/vestige-k8s/vestige/internal/finding"
)

// maxItems bounds the lists inside one finding.
const maxItems = 3

// group writes what its findings share once, and then each in full or as a line.
func (t *textReport) group(g *group, full bool) {
	t.line()
	t.line(t.paint(severityStyle(g.severity), strings.ToUpper(string(g.severity))), "  ", t.paint(bold, g.rule), t.paint(dim, " · "+Count(len(g.findings), "finding")))
	t.wrap("  Why: ", plain, g.why)
	fix := ""
	if len(g.findings) > 1 {
		fix = g.shared(fixOf)
		t.wrap("  Fix: ", green, fix)
	}
	for _, f := range g.findings {
		if full {
			t.finding(f, fix == "")
		} else {
			t.row(f)
		}
	}
}

func (t *textReport) row(f *finding.Finding) {
	text := subject(f)
	if len(f.BornIn) > 0 {
		text += "  born in " + t.releases.ranges(f.BornIn)
	}
	t.line("  ", t.paint(severityStyle(f.Severity), timeline(f, t.releases)), " ", t.paint(plain, text))
}

func (t *textReport) field(label string, s style, text string) {
	const labelWidth = 9
	t.wrap("    "+pad(label, labelWidth), s, text)
}

func (t *textReport) finding(f *finding.Finding, withFix bool) {
	const indent = "             "
	t.line()
	t.line("  ", t.paint(bold, f.String()), "  ", t.paint(plain, fieldOf(f)), "  ", t.paint(dim, f.Key))
	t.wrap("    ", plain, difference(f, valueLimit))
	details, more := first(f.Details, maxItems, t.all)
	for _, d := range details {
		t.field("", plain, detailText(d, valueLimit))
	}
	t.more(indent, more)
	t.field("error", red, f.Error)
	if len(f.BornIn) > 0 {
		t.field("born in", plain, t.releases.ranges(f.BornIn)+"  (as in "+route(f.Via, t.releases)+")")
	}
	if cells := timeline(f, t.releases); cells != "" {
		t.line(indent, t.paint(dim, t.Releases[0]), " ", t.paint(severityStyle(f.Severity), cells), " ", t.paint(dim, t.Releases[len(t.Releases)-1]))
	}
	if f.Cause.Summary != f.Message {
		t.field("cause", plain, f.Cause.Summary)
	}
	if s := f.Cause.LastSet; s != nil && !strings.Contains(f.Cause.Summary, s.String()) {
		t.field("last set", plain, sourceText(s))
	}
	for _, w := range f.WrittenBy {
		t.field("written", plain, "by "+writerText(w))
	}
	consequences, more := first(f.Consequences, maxItems, t.all)
	for _, c := range consequences {
		t.field("so", plain, consequenceText(c))
	}
	t.more(indent, more)
	if f.Verified != nil {
		t.field("verified", plain, verifiedText(f.Verified))
	}
	if withFix {
		t.field("fix", green, f.Fix.Summary)
	}
	if f.Fix.Command != "" {
		t.line(indent, t.paint(dim, "$ "), t.paint(plain, f.Fix.Command))
	}
}
