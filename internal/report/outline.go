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
	// all lifts the limits on what is shown.
	all bool
	// folded holds, by a finding's ID, the IDs of the others that it stands for.
	folded map[string][]string
	// open are the findings that count, bookkeeping aside.
	open        []*finding.Finding
	bookkeeping []*finding.Finding
	suppressed  map[finding.Suppressor][]*finding.Finding
}

func newOutline(r *finding.Report, all bool) *outline {
	o := &outline{Report: new(*r), releases: history.NewAxis(r.Releases), all: all, suppressed: map[finding.Suppressor][]*finding.Finding{}}
	o.Findings = withGroups(r.Findings)
	if !all {
		o.foldCRDs()
	}
	for i := range o.Findings {
		switch f := &o.Findings[i]; {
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

// withGroups returns a copy in which objects of one kind and name are told apart as kubectl does, by KIND.GROUP.
func withGroups(findings []finding.Finding) []finding.Finding {
	findings = slices.Clone(findings)
	namesakes := map[object.ID][]*object.ID{}
	note := func(id *object.ID) {
		name := object.ID{Kind: id.Kind, Name: id.Name}
		namesakes[name] = append(namesakes[name], id)
	}
	for i := range findings {
		f := &findings[i]
		note(&f.ID)
		f.Consequences = slices.Clone(f.Consequences)
		for j := range f.Consequences {
			note(&f.Consequences[j].ID)
		}
	}
	for _, ids := range namesakes {
		if slices.ContainsFunc(ids, func(id *object.ID) bool { return id.Group != ids[0].Group }) {
			for _, id := range ids {
				id.Kind = strings.TrimSuffix(id.Kind+"."+id.Group, ".")
			}
		}
	}
	return findings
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

// noun is the word for a finding that counts.
func (o *outline) noun() string {
	if len(o.suppressed) > 0 {
		return "new finding"
	}
	return "finding"
}

// headline counts the findings in one sentence.
func (o *outline) headline() string {
	var aside []string
	for _, by := range suppressors() {
		if n := len(o.suppressed[by]); n > 0 {
			aside = append(aside, fmt.Sprint(n, " ", suppressorText(by)))
		}
	}
	text := "No " + o.noun() + "s"
	if len(o.open) > 0 {
		text = Count(len(o.open), o.noun()) + ": " + tally(o.open)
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
	if text := o.upgradeVerdict(failing); text != "" {
		return text
	}
	switch o.Verdict() {
	case finding.Passed:
		return fmt.Sprintf("Passed: no %s at or above %s.", o.noun(), floor)
	case finding.Incomplete:
		unread := Count(len(o.Unread), "thing") + " could not be read"
		if o.AllowIncomplete {
			unread += ", which --allow-incomplete accepts"
		}
		return fmt.Sprintf("Incomplete: %s. The rest has no %s at or above %s.", unread, o.noun(), floor)
	}
	return fmt.Sprintf("Failed: %s at or above %s.", Count(failing, "finding"), floor)
}

// listed returns the findings that get an entry of their own.
func (o *outline) listed() []*finding.Finding {
	if o.all || o.FailOn == finding.Info {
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
