package report

import (
	"slices"
	"testing"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/object"
)

func TestAFoldedCRDIsMissingOnlyWhereItIs(t *testing.T) {
	crd := object.ID{Group: object.CRDGroup, Kind: object.CRDKind, Name: "a.b.c"}
	r := &finding.Report{Releases: []string{"1", "2", "3", "4"}, Findings: []finding.Finding{
		{Key: "missing", ID: crd, Type: finding.MissingObject, Severity: finding.Medium, BornIn: []string{"1"}},
		{Key: "stale", ID: crd, Type: finding.StaleValue, Severity: finding.Low, BornIn: []string{"2", "3"}},
	}}
	folded := newOutline(r, false).Findings
	const want = "is missing, though a fresh install has it, if born in 1, and differs in other ways if born in another release"
	if len(folded) != 1 || difference(&folded[0], valueLimit) != want || !slices.Equal(folded[0].BornIn, []string{"1", "2", "3"}) {
		t.Errorf("got %+v", folded)
	}
}
