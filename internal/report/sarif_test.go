package report

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/owenrumney/go-sarif/v3/pkg/report/v210/sarif"

	"github.com/vestige-k8s/vestige/internal/core/finding"
)

// validSARIF checks the text against the OASIS schema, which the library holds.
func validSARIF(t *testing.T, r *finding.Report, options Options) *sarif.Run {
	t.Helper()
	text := render(t, r, SARIF, options)
	log, err := sarif.FromString(text)
	if err == nil {
		err = log.Validate()
	}
	if err != nil || strings.Contains(text, ": null") {
		t.Fatalf("%v\n%s", err, text)
	}
	return log.Runs[0]
}

func TestSARIFResults(t *testing.T) {
	// first.yaml is not there, and db.yaml holds a Secret: the upload action is left to hash those.
	file := &fstest.MapFile{Data: []byte(" a\nb\n  \t\tc\n d")}
	checkout := fstest.MapFS{"deploy/my app/ns.yaml": file, "deploy/my app/db.yaml": file}
	tests := []struct {
		name   string
		report *finding.Report
		want   []string
	}{
		{"point into the repository and leave out what is accepted", sample(), []string{
			"leftover-field error deploy/my%20app/ns.yaml:4 aaa a23a3dc5e078b07b:1",
			"upgrade-blocked note deploy/my%20app/first.yaml:2 ccc ",
			"stale-value warning deploy/my%20app/db.yaml:1 bbb ",
		}},
		{"name the object in an audit", audited(), []string{"scc-bypassed error cluster/Namespace/shop:1 fff fff:1"}},
		{"are an empty list when clean", &finding.Report{}, nil},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			run := validSARIF(t, test.report, Options{Checkout: checkout})
			var got []string
			for _, r := range run.Results {
				place, rule := r.Locations[0].PhysicalLocation, run.Tool.Driver.Rules[r.RuleIndex]
				got = append(got, fmt.Sprintf("%s %s %s:%d %s %s", *rule.ID, r.Level, *place.ArtifactLocation.URI, *place.Region.StartLine,
					r.PartialFingerprints["vestigeId/v1"], r.PartialFingerprints["primaryLocationLineHash"]))
				if *rule.ShortDescription.Text == "" || *rule.FullDescription.Text == "" || *rule.Help.Text == "" {
					t.Errorf("rule %s lacks a text that GitHub requires", *rule.ID)
				}
			}
			if !slices.Equal(got, test.want) || run.Results == nil {
				t.Errorf("got %q", got)
			}
		})
	}
}

func TestFindingsThatShareAFingerprintNameEachOther(t *testing.T) {
	results := validSARIF(t, crowded(2), Options{}).Results
	for i, other := range []string{"cm-1", "cm-0"} {
		if text := *results[i].Message.Text; !strings.Contains(text, "Also found here: ConfigMap shop/"+other) {
			t.Errorf("got %s", text)
		}
	}
}

func TestHostileTextMakesNoLinkInSARIF(t *testing.T) {
	for _, r := range validSARIF(t, attacked(), Options{All: true}).Results {
		if text := *r.Message.Text; !strings.Contains(text, `\[a\](http`) {
			t.Errorf("got %s", text)
		}
	}
}
