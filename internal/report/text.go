package report

import (
	"slices"
	"strings"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/words"
)

// How much the text shows without Options.All.
const (
	// fewFindings can all be read in full; beyond it, most get a row each.
	fewFindings = 12
	// maxListed bounds the lists of things that do not fail a run.
	maxListed  = 10
	valueLimit = 70
)

type textReport struct {
	*Page
	*outline
}

func writeText(page *Page, o *outline) error {
	t := textReport{page, o}
	t.header()
	t.installs()
	shown := t.listed()
	for _, g := range byCause(shown) {
		t.group(g, t.all || len(shown) <= fewFindings || g.severity.AtLeast(finding.High) && len(g.findings) <= maxItems)
	}
	for _, by := range suppressors() {
		t.suppressedList(by)
	}
	if n := len(t.bookkeeping); n > 0 && len(shown) == len(t.open) {
		t.Line()
		t.Wrap("", Dim, "Bookkeeping: "+Count(n, "difference")+" with no effect, such as a tool's own annotation or a description; --all lists them.")
	}
	t.unknowns()
	t.notices()
	t.Unread(o.Unread)
	t.footer()
	return t.Flush()
}

func (t *textReport) header() {
	t.Wrap("", Plain, scope(t.Report))
	if t.Cluster != nil && len(t.Cluster.History) > 1 {
		var versions []string
		for _, entry := range slices.Backward(t.Cluster.History) {
			if entry.State != "" && entry.State != "Completed" {
				entry.Version += " (" + entry.State + ")"
			}
			versions = append(versions, entry.Version)
		}
		t.Wrap("History: ", Plain, strings.Join(versions, " → "))
	}
	t.Wrap("", Bold, t.headline())
}

func (t *textReport) footer() {
	t.Line()
	if slices.ContainsFunc(t.open, func(f *finding.Finding) bool { return timeline(f, t.releases) != "" }) {
		t.Wrap("Each release: ", Dim, timelineKey)
	}
	if !t.all && len(t.open) > fewFindings {
		t.Wrap("", Dim, "--all shows every finding in full; -o html lets you browse them.")
	}
	t.Wrap("", Yellow, t.bumpAdvice())
	if t.FailOn != "" {
		styles := map[finding.Verdict]Style{finding.Failed: Red, finding.Incomplete: Yellow, finding.Passed: Green}
		t.Wrap("", styles[t.Verdict()], t.verdict())
	}
}

// first returns as many items as the report shows of a list, and how many it leaves out.
func first[T any](items []T, limit int, all bool) (shown []T, more int) {
	if all || len(items) <= limit+1 {
		return items, 0
	}
	return words.First(items, limit)
}

func (t *textReport) more(indent string, n int) {
	if n > 0 {
		t.Line(indent, t.Paint(Dim, "… "+words.More(n)+"; --all lists them"))
	}
}

func (t *textReport) suppressedList(by finding.Suppressor) {
	findings := t.suppressed[by]
	if len(findings) == 0 {
		return
	}
	t.Line()
	t.Line(t.Paint(Bold, strings.ToUpper(suppressorText(by))), "  ", tally(findings), t.Paint(Dim, "; these do not fail the run"))
	shown, more := first(findings, maxListed, t.all)
	for _, f := range shown {
		t.Line("  ", t.Paint(severityStyle(f.Severity), pad(string(f.Severity), len(finding.Critical))), " ", t.Paint(Plain, subject(f)), "  ", t.Paint(Dim, f.Key))
		const indent = "           "
		text := difference(f, valueLimit)
		if len(f.BornIn) > 0 {
			text += "; " + t.affected(f)
		}
		if condition := only(f); condition != "" {
			text += "; " + condition
		}
		t.Wrap(indent, Plain, text)
		t.flags(indent+"with ", f)
		if by == finding.Waiver {
			t.Wrap(indent+"reason: ", Plain, f.Suppressed.Reason)
		}
		if f.Verified != nil {
			t.Wrap(indent, Plain, verifiedText(f.Verified))
		}
	}
	t.more("  ", more)
}

func (t *textReport) unknowns() {
	if len(t.Unknown) == 0 {
		return
	}
	t.Line()
	t.Line(t.Paint(Bold, "UNKNOWN"), "  ", Count(len(t.Unknown), "thing"), " could not be decided", t.Paint(Dim, ", and may hide a problem"))
	reasons, subjects := byReason(t.Unknown)
	reasons, more := first(reasons, maxListed, t.all)
	for _, why := range reasons {
		t.Wrap("  - ", Plain, brief(subjects[why], "; ", t.all)+": "+why)
	}
	t.more("  ", more)
}

// byReason groups unknowns, since one reason often holds for many objects.
func byReason(unknown []finding.Unknown) (reasons []string, subjects map[string][]string) {
	subjects = map[string][]string{}
	for _, u := range unknown {
		if subjects[u.Why] == nil {
			reasons = append(reasons, u.Why)
		}
		subjects[u.Why] = append(subjects[u.Why], u.What)
	}
	return reasons, subjects
}

func (t *textReport) notices() {
	if len(t.Notices) == 0 {
		return
	}
	t.Line()
	t.Line(t.Paint(Bold, "NOTICES"))
	shown, more := first(t.Notices, maxListed, t.all)
	for _, notice := range shown {
		t.Wrap("  - ", Plain, notice)
	}
	t.more("  ", more)
}
