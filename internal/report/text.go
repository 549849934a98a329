package report

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/vestige-k8s/vestige/internal/finding"
)

// How much the text shows without Options.All.
const (
	minWidth, maxWidth = 60, 120
	// fewFindings can all be read in full; beyond it, those below high get a line each.
	fewFindings = 25
	// maxListed bounds the lists of things that do not fail a run.
	maxListed  = 10
	valueLimit = 70
)

type textReport struct {
	page
	*outline
	all bool
}

func writeText(w io.Writer, r *finding.Report, options Options) error {
	width := min(max(cmp.Or(options.Width, maxWidth), minWidth), maxWidth)
	t := textReport{page{bufio.NewWriter(w), options.Color, width}, newOutline(r), options.All}
	t.header()
	shown := t.listed(t.all)
	for _, g := range byCause(shown) {
		t.group(g, t.all || len(shown) <= fewFindings || g.severity.AtLeast(finding.High))
	}
	for _, by := range suppressors() {
		t.suppressedList(by)
	}
	if n := len(t.bookkeeping); n > 0 && len(shown) == len(t.open) {
		t.line()
		t.wrap("", dim, "Bookkeeping: "+Count(n, "difference")+" in tools' own annotations, descriptions and the like; --all lists them.")
	}
	t.unknowns()
	t.notices()
	t.footer()
	return t.out.Flush()
}

func (t *textReport) header() {
	t.wrap("", plain, scope(t.Report))
	if t.Cluster != nil && len(t.Cluster.History) > 1 {
		var versions []string
		for _, entry := range slices.Backward(t.Cluster.History) {
			if entry.State != "" && entry.State != "Completed" {
				entry.Version += " (" + entry.State + ")"
			}
			versions = append(versions, entry.Version)
		}
		t.wrap("History: ", plain, strings.Join(versions, " → "))
	}
	t.wrap("", bold, t.headline())
}

func (t *textReport) footer() {
	t.line()
	if slices.ContainsFunc(t.open, func(f *finding.Finding) bool { return timeline(f, t.releases) != "" }) {
		t.wrap("Timelines: ", dim, "each release, oldest first:  "+timelineKey)
	}
	switch {
	case t.FailOn == "":
	case t.Fails(t.FailOn):
		t.line(t.paint(red, t.verdict()))
	default:
		t.line(t.paint(green, t.verdict()))
	}
}

// first returns as many items as the report shows of a list, and how many it leaves out.
func first[T any](items []T, limit int, all bool) (shown []T, more int) {
	if all || len(items) <= limit+1 {
		return items, 0
	}
	return items[:limit], len(items) - limit
}

func (t *textReport) more(indent string, n int) {
	if n > 0 {
		t.line(indent, t.paint(dim, fmt.Sprintf("… and %d more; --all lists them", n)))
	}
}

func (t *textReport) suppressedList(by finding.Suppressor) {
	findings := t.suppressed[by]
	if len(findings) == 0 {
		return
	}
	t.line()
	t.line(t.paint(bold, strings.ToUpper(suppressorText(by))), "  ", tally(findings), t.paint(dim, "; these do not fail the run"))
	shown, more := first(findings, maxListed, t.all)
	for _, f := range shown {
		t.line("  ", t.paint(severityStyle(f.Severity), pad(string(f.Severity), len(finding.Critical))), " ", t.paint(plain, subject(f)), "  ", t.paint(dim, f.Key))
		const indent = "           "
		text := difference(f, valueLimit)
		if len(f.BornIn) > 0 {
			text += "; born in " + t.releases.ranges(f.BornIn)
		}
		t.wrap(indent, plain, text)
		if by == finding.Waiver {
			t.wrap(indent+"reason: ", plain, f.Suppressed.Reason)
		}
		if f.Verified != nil {
			t.wrap(indent, plain, verifiedText(f.Verified))
		}
	}
	t.more("  ", more)
}

func (t *textReport) unknowns() {
	if len(t.Unknown) == 0 {
		return
	}
	t.line()
	t.line(t.paint(bold, "UNKNOWN"), "  ", Count(len(t.Unknown), "thing"), " could not be decided", t.paint(dim, "; unknown is not clean"))
	reasons, subjects := byReason(t.Unknown)
	reasons, more := first(reasons, maxListed, t.all)
	for _, why := range reasons {
		const named = 3
		names, others := first(subjects[why], named, t.all)
		text := strings.Join(names, "; ")
		if others > 0 {
			text += fmt.Sprintf("; and %d more", others)
		}
		t.wrap("  - ", plain, text+": "+why)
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
	t.line()
	t.line(t.paint(bold, "NOTICES"))
	shown, more := first(t.Notices, maxListed, t.all)
	for _, notice := range shown {
		t.wrap("  - ", plain, notice)
	}
	t.more("  ", more)
}
