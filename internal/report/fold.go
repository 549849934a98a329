package report

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/vestige-k8s/vestige/internal/core/finding"
)

// foldCRDs leaves one finding for all the ways in which a CRD differs. A CRD
// that is never upgraded differs in another way for each birth, and one fix mends them all.
func (o *outline) foldCRDs() {
	all := make([]*finding.Finding, len(o.Findings))
	for i := range all {
		all[i] = &o.Findings[i]
	}
	o.Findings, o.folded = make([]finding.Finding, 0, len(all)), map[string][]string{}
	for _, alike := range partition(all, foldKey) {
		// The one that stands for the rest is the one that counts most.
		weight := func(f *finding.Finding) int {
			return slices.Index([]bool{f.Suppressed == nil && (f.Severity != finding.Info || o.FailOn == finding.Info), f.Severity != finding.Info, true}, true)
		}
		one := *slices.MinFunc(alike, func(a, b *finding.Finding) int {
			return cmp.Or(weight(a)-weight(b), a.Severity.Rank()-b.Severity.Rank())
		})
		if len(alike) > 1 {
			var same, others []string
			for _, f := range alike {
				if f.Type == one.Type && f.Severity == one.Severity {
					same = append(same, f.BornIn...)
				} else {
					others = append(others, f.BornIn...)
				}
				if f.Key != one.Key {
					o.folded[one.Key] = append(o.folded[one.Key], f.Key)
				}
			}
			one.BornIn = o.inOrder(slices.Concat(same, others))
			if same = o.inOrder(same); len(same) < len(one.BornIn) {
				one.Message = fmt.Sprintf("%s, if born in %s, and differs in other ways if born in another release", difference(&one, valueLimit), o.releases.Ranges(same))
			}
		}
		o.Findings = append(o.Findings, one)
	}
	slices.SortStableFunc(o.Findings, func(a, b finding.Finding) int { return a.Severity.Rank() - b.Severity.Rank() })
}

func (o *outline) inOrder(births []string) []string {
	slices.SortFunc(births, func(a, b string) int { return cmp.Or(o.releases[a]-o.releases[b], cmp.Compare(a, b)) })
	return slices.Compact(births)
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
