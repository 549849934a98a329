package waiver

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/report"
)

func sample() *finding.Report {
	return &finding.Report{Findings: []finding.Finding{
		{Key: "a", Type: finding.LeftoverField, Severity: finding.High, ID: object.NamespaceID("shop"), Path: object.Path{"metadata", "labels", "x.io/y"}},
		{Key: "b", Type: finding.Orphan, Severity: finding.Medium, ID: object.ID{Group: "apps", Kind: "Deployment", Namespace: "shop", Name: "shop-web"}},
		{Key: "c", Rule: "scc-bypassed", Severity: finding.Low, ID: object.NamespaceID("till")},
	}}
}

func suppressed(r *finding.Report, by finding.Suppressor) (keys string) {
	for _, f := range r.Findings {
		if f.Suppressed != nil && f.Suppressed.By == by {
			keys += f.Key
		}
	}
	return keys
}

func TestWaivers(t *testing.T) {
	tests := []struct {
		name         string
		waiver       Waiver
		want, notice string
	}{
		{"by ID", Waiver{ID: "b"}, "b", ""},
		{"by type", Waiver{Rule: "orphan"}, "b", ""},
		{"by an audit's rule", Waiver{Rule: "scc-bypassed"}, "c", ""},
		{"a name is matched whole", Waiver{Name: "shop"}, "a", ""},
		{"a star is any text", Waiver{Name: "shop*"}, "ab", ""},
		{"every selector must match", Waiver{Kind: "Namespace", Name: "shop*"}, "a", ""},
		{"a path as printed", Waiver{Path: `metadata.labels["x.io/y"]`}, "a", ""},
		{"a path with dots", Waiver{Path: "metadata.labels.x.io/*"}, "a", ""},
		{"a path covers what is below it", Waiver{Path: "metadata.labels"}, "a", ""},
		{"half a key is no parent", Waiver{Path: "metadata.labels.x"}, "", "v.yaml:3: the waiver matches no finding"},
		{"it holds on its last day", Waiver{ID: "a", Expires: "2030-05-02"}, "a", ""},
		{"it expires", Waiver{ID: "a", Expires: "2030-05-01"}, "", "v.yaml:3: the waiver expired on 2030-05-01"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			r := sample()
			test.waiver.Source = object.Position{File: "v.yaml", Line: 3}
			Apply(r, []Waiver{test.waiver}, time.Date(2030, 5, 2, 23, 0, 0, 0, time.UTC))
			if notice, _, _ := strings.Cut(strings.Join(r.Notices, ""), ";"); suppressed(r, finding.Waiver) != test.want || notice != test.notice {
				t.Errorf("waived %q with notices %q", suppressed(r, finding.Waiver), r.Notices)
			}
		})
	}
}

func saved(t testing.TB, r *finding.Report) []byte {
	t.Helper()
	var text strings.Builder
	if err := report.WriteJSON(&text, NewBaseline(r)); err != nil {
		t.Fatal(err)
	}
	return []byte(text.String())
}

func TestBaseline(t *testing.T) {
	tests := []struct {
		name         string
		change       func(*finding.Report)
		want, notice string
	}{
		{"holds what it recorded", func(*finding.Report) {}, "abc", ""},
		{"a new finding counts", func(r *finding.Report) { r.Findings = append(r.Findings, finding.Finding{Key: "d"}) }, "abc", ""},
		{"a worse finding counts", func(r *finding.Report) { r.Findings[2].Severity = finding.Critical }, "ab", "finding c is low in the baseline and now critical, so it counts"},
		{"a milder finding does not", func(r *finding.Report) { r.Findings[0].Severity = finding.Low }, "abc", ""},
		{"says what is gone", func(r *finding.Report) { r.Findings = r.Findings[1:] }, "bc", "the baseline holds 1 finding that this run lacks"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			baseline, err := ParseBaseline("b.json", saved(t, sample()))
			if err != nil {
				t.Fatal(err)
			}
			r := sample()
			test.change(r)
			baseline.Apply(r)
			if notice, _, _ := strings.Cut(strings.Join(r.Notices, ""), ";"); suppressed(r, finding.Baseline) != test.want || notice != test.notice {
				t.Errorf("held %q with notices %q", suppressed(r, finding.Baseline), r.Notices)
			}
		})
	}
}

func TestBaselineDoesNotOutliveAWaiver(t *testing.T) {
	r := sample()
	Apply(r, []Waiver{{ID: "a"}}, time.Time{})
	if known := NewBaseline(r).Findings; len(known) != 2 || slices.ContainsFunc(known, func(k Known) bool { return k.ID == "a" }) {
		t.Errorf("recorded %v", known)
	}
}

func FuzzParseBaseline(f *testing.F) {
	f.Add(saved(f, sample()))
	f.Add([]byte(`{"schemaVersion": 1, "findings": [{"id": "a"}]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		baseline, err := ParseBaseline("b.json", data)
		if err == nil {
			baseline.Apply(sample())
		} else if !strings.HasPrefix(err.Error(), "b.json") {
			t.Errorf("the error names no file: %v", err)
		}
	})
}
