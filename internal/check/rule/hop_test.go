package rule_test

import (
	"cmp"
	"slices"
	"strconv"
	"testing"
	"testing/fstest"

	"github.com/vestige-k8s/vestige/internal/check/rule"
	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/sim/replay"
	"github.com/vestige-k8s/vestige/internal/sim/scenario"
	"github.com/vestige-k8s/vestige/internal/source/chart"
	"github.com/vestige-k8s/vestige/internal/source/tree"
)

// upgrade replays a chart whose one template is before in 1.0.0 and after in 1.0.1.
func upgrade(t *testing.T, before, after string) []finding.Finding {
	t.Helper()
	return replayChart(t, scenario.Options{}, before, after)
}

// replayChart numbers the releases 1.0.0, 1.0.1 and so on.
func replayChart(t *testing.T, options scenario.Options, templates ...string) []finding.Finding {
	t.Helper()
	h := &history.History{}
	for i, template := range templates {
		version := "1.0." + strconv.Itoa(i)
		release, err := chart.Load(tree.Tree{FS: fstest.MapFS{
			"Chart.yaml":         {Data: []byte("{apiVersion: v2, name: app, version: " + version + "}")},
			"templates/all.yaml": {Data: []byte(template)},
		}}, nil)
		if err != nil {
			t.Fatal(err)
		}
		h.Releases = append(h.Releases, release)
	}
	options.Namespace = "shop"
	engine, err := replay.Open(t.Context(), h, options)
	if err != nil {
		t.Fatal(err)
	}
	report, err := engine.Report(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return report.Findings
}

func TestEveryHopRuleTellsItsExamplesApart(t *testing.T) {
	for _, r := range rule.InScope(rule.LastHop, rule.EveryHop) {
		t.Run(r.ID, func(t *testing.T) {
			own := func(f finding.Finding) bool { return f.Type == cmp.Or(r.Type, finding.Type(r.ID)) }
			if findings := upgrade(t, r.Fresh, r.Passing); slices.ContainsFunc(findings, own) {
				t.Errorf("the passing example fails: %+v", findings)
			}
			findings := upgrade(t, r.Fresh, r.Failing)
			if i := slices.IndexFunc(findings, own); i < 0 || findings[i].Message == "" || findings[i].Location == nil || findings[i].Cause.Changed == nil {
				t.Errorf("the failing example passes, or has no message or line: %+v", findings)
			}
		})
	}
}
