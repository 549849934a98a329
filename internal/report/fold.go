package report

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
)

// foldCRDs returns the report with one finding for all the ways in which a CRD differs. A CRD
// that is never upgraded differs in another way for each birth, and one fix mends them all.
func foldCRDs(r *finding.Report) *finding.Report {
	all := make([]*finding.Finding, len(r.Findings))
	for i := range all {
		all[i] = &r.Findings[i]
	}
	folded := *r
	folded.Findings = make([]finding.Finding, 0, len(all))
	axis := history.NewAxis(r.Releases)
	for _, alike := range partition(all, foldKey) {
		// The one that stands for the rest is the one that counts most.
		weight := func(f *finding.Finding) int {
			return slices.Index([]bool{f.Suppressed == nil && (f.Severity != finding.Info || r.FailOn == finding.Info), f.Severity != finding.Info, true}, true)
		}
		one := *slices.MinFunc(alike, func(a, b *finding.Finding) int {
			return cmp.Or(weight(a)-weight(b), a.Severity.Rank()-b.Severity.Rank())
		})
		if len(alike) > 1 {
			var births []string
			for _, f := range alike {
				births = append(births, f.BornIn...)
			}
			slices.SortFunc(births, func(a, b string) int { return cmp.Or(axis[a]-axis[b], cmp.Compare(a, b)) })
			one.BornIn = slices.Compact(births)
			one.Cause.Summary = fmt.Sprintf("%s It stands for %d findings about this CRD, which --all lists.", one.Cause.Summary, len(alike))
		}
		folded.Findings = append(folded.Findings, one)
	}
	slices.SortStableFunc(folded.Findings, func(a, b finding.Finding) int { return a.Severity.Rank() - b.Severity.Rank() })
	return &folded
}

// foldKey is shared by the differences of one CRD. Those that the user has accepted stay apart from the rest.
func foldKey(f *finding.Finding) string {
	if !f.IsCRD() || !slices.Contains([]finding.Type{finding.StaleValue, finding.LeftoverField, finding.MissingField, finding.MissingObject}, f.Type) {
		return fmt.Sprintf("%p", f)
	}
	if s := f.Suppressed; s != nil && s.By != finding.AlreadyReleased {
		return fmt.Sprint(f.Name, *s)
	}
	return f.Name
}
