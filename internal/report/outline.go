package report

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
)

// outline is a report sorted into the sections that people read.
type outline struct {
	*finding.Report
	releases history.Axis
	// open are the findings that count, bookkeeping aside.
	open        []*finding.Finding
	bookkeeping []*finding.Finding
	suppressed  map[finding.Suppressor][]*finding.Finding
}

func newOutline(r *finding.Report) *outline {
	o := &outline{Report: r, releases: history.NewAxis(r.Releases), suppressed: map[finding.Suppressor][]*finding.Finding{}}
	for i := range r.Findings {
		switch f := &r.Findings[i]; {
		case f.Severity == finding.Info:
			o.bookkeeping = append(o.bookkeeping, f)
		case f.Suppressed != nil:
			o.suppressed[f.Suppressed.By] = append(o.suppressed[f.Suppressed.By], f)
		default:
			o.open = append(o.open, f)
		}
	}
	return o
}

func suppressors() []finding.Suppressor {
	return []finding.Suppressor{finding.AlreadyReleased, finding.Waiver, finding.Baseline}
}

func suppressorText(by finding.Suppressor) string {
	switch by {
	case finding.Waiver:
		return "waived"
	case finding.Baseline:
		return "in the baseline"
	}
	return "already released"
}

// headline counts the findings in one sentence.
func (o *outline) headline() string {
	var aside []string
	for _, by := range suppressors() {
		if n := len(o.suppressed[by]); n > 0 {
			aside = append(aside, fmt.Sprint(n, " ", suppressorText(by)))
		}
	}
	noun := "finding"
	if len(aside) > 0 {
		noun = "new finding"
	}
	text := "No " + noun + "s"
	if len(o.open) > 0 {
		text = Count(len(o.open), noun) + ": " + tally(o.open)
	}
	if n := len(o.bookkeeping); n > 0 {
		aside = append(aside, fmt.Sprint(n, " bookkeeping"))
	}
	if n := len(o.Unread); n > 0 {
		aside = append(aside, fmt.Sprint(n, " unread"))
	}
	if n := len(o.Unknown); n > 0 {
		aside = append(aside, fmt.Sprint(n, " unknown"))
	}
	if len(aside) > 0 {
		text += " (besides " + strings.Join(aside, ", ") + ")"
	}
	return text + "."
}

// verdict says how the run ends.
func (o *outline) verdict() string {
	failing, floor := 0, o.FailOn
	if floor == "" {
		return ""
	}
	for _, f := range o.Findings {
		if f.Suppressed == nil && f.Severity.AtLeast(floor) {
			failing++
		}
	}
	switch o.Verdict() {
	case finding.Passed:
		return fmt.Sprintf("Passed: nothing counts at or above %s.", floor)
	case finding.Incomplete:
		unread := Count(len(o.Unread), "thing") + " could not be read"
		if o.AllowIncomplete {
			unread += ", which --allow-incomplete accepts"
		}
		return fmt.Sprintf("Incomplete: %s. In the rest, nothing counts at or above %s.", unread, floor)
	}
	return fmt.Sprintf("Failed: %s at or above %s.", Count(failing, "finding"), floor)
}

// listed returns the findings that get an entry of their own.
func (o *outline) listed(all bool) []*finding.Finding {
	if all || o.FailOn == finding.Info {
		return slices.Concat(o.open, o.bookkeeping)
	}
	return o.open
}

// location returns a finding's line in the target, from the repository's root.
func (o *outline) location(f *finding.Finding) (object.Position, bool) {
	if f.Location == nil {
		return object.Position{}, false
	}
	return object.Position{File: path.Join(o.TargetRoot, f.Location.File), Line: f.Location.Line}, true
}

// group is the findings of one severity that share a cause.
type group struct {
	severity finding.Severity
	rule     string
	why      string
	findings []*finding.Finding
}

// byCause groups findings, worst first, and then those with most consequences.
func byCause(findings []*finding.Finding) []*group {
	var groups []*group
	harm := map[*group]int{}
	for _, part := range partition(findings, func(f *finding.Finding) string { return string(f.Severity) + " " + ruleID(f) + " " + f.Cause.Why }) {
		g := &group{part[0].Severity, ruleID(part[0]), part[0].Cause.Why, part}
		groups = append(groups, g)
		for _, f := range part {
			harm[g] += len(f.Consequences)
		}
	}
	slices.SortStableFunc(groups, func(a, b *group) int {
		return cmp.Or(cmp.Compare(a.severity.Rank(), b.severity.Rank()), cmp.Compare(harm[b], harm[a]))
	})
	return groups
}

// partition puts findings with the same key together, keeping their order.
func partition(findings []*finding.Finding, key func(*finding.Finding) string) [][]*finding.Finding {
	var parts [][]*finding.Finding
	index := map[string]int{}
	for _, f := range findings {
		k := key(f)
		if _, ok := index[k]; !ok {
			index[k], parts = len(parts), append(parts, nil)
		}
		parts[index[k]] = append(parts[index[k]], f)
	}
	return parts
}
