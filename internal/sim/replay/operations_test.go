package replay

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/vestige-k8s/vestige/internal/check/rule"
	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/applier"
	"github.com/vestige-k8s/vestige/internal/sim/scenario"
)

// along replays one route, written as in "1 2:failed 1:rollback".
func along(t *testing.T, h *history.History, tool, route string) *finding.Report {
	t.Helper()
	s := &scenario.Scenario{History: h, Name: "app", Namespace: "shop"}
	for word := range strings.FieldsSeq(route) {
		name, how, _ := strings.Cut(word, ":")
		op := &scenario.Operation{Release: h.Releases[slices.Index(h.Names(), name)]}
		op.Failed = how == "failed"
		if how == "rollback" {
			op.Verb = applier.Rollback
		}
		if err := s.Add(op, tool, scenario.Options{}); err != nil {
			t.Fatal(err)
		}
	}
	s.Routes = scenario.Along(s.Operations)
	e, err := New(s)
	if err != nil {
		t.Fatal(err)
	}
	return reportOf(t, e)
}

func settings(name, data string) string {
	return "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: " + name + "}\ndata: {" + data + "}\n---\n"
}

func TestFailuresAndRollbacksAreOperations(t *testing.T) {
	h := plainHistory(t, settings("app", "v: a"), settings("app", "v: b, debug: x")+settings("extra", ""), settings("app", "v: c"))
	const field, orphan = "leftover-field ConfigMap shop/app data.debug born 1", "orphan ConfigMap shop/extra born 1"
	for _, c := range []struct {
		tool, route string
		want        []string
	}{
		{"helm3", "1 2 3", nil},
		{"helm3", "1 2:failed 3", []string{field, orphan}},
		{"helm4", "1 2:failed 3", []string{orphan}},
		{"helm3", "1 2:failed 1:rollback", nil},
		{"helm3", "2:failed 3", nil},
		{"kubectl", "1 2 1:rollback", []string{orphan}},
	} {
		t.Run(c.tool+" "+c.route, func(t *testing.T) {
			report := along(t, h, c.tool, c.route)
			sameSet(t, lines(report), c.want)
			for _, f := range report.Findings {
				if !strings.Contains(f.Cause.Summary, "failed after its writes") && !strings.Contains(f.Cause.Summary, "the rollback to 1") {
					t.Errorf("the cause does not tell the route: %s", f.Cause.Summary)
				}
			}
		})
	}
}

func TestAHopRuleSeesBothClustersAndTheRequests(t *testing.T) {
	changed := func(scope rule.Scope) rule.Rule {
		return rule.Rule{ID: "changed", Scope: scope, Severity: finding.Low, CheckHop: func(h *rule.Hop) (hits []rule.Hit) {
			for id, after := range h.After.Objects {
				if before := h.Before.Objects[id]; !object.Equal(before["data"], after["data"]) {
					message := fmt.Sprint(before.Text("data", "v"), " ", h.Requests(id)[0].Verb, " ", after.Text("data", "v"))
					hits = append(hits, rule.Hit{Subject: id, Path: object.Path{"data"}, Message: message})
				}
			}
			return hits
		}}
	}
	h := plainHistory(t, settings("a", "v: x")+settings("b", "v: x"), settings("a", "v: z")+settings("b", "v: x"), settings("a", "v: z")+settings("b", "v: z"))
	for scope, want := range map[rule.Scope][]string{
		rule.LastHop:  {"changed ConfigMap example/b data at 3 born 2"},
		rule.EveryHop: {"changed ConfigMap example/a data at 2 born 1", "changed ConfigMap example/b data at 3 born 1,2"},
	} {
		e := engine(t, h, scenario.Options{})
		e.hopRules = []rule.Rule{changed(scope)}
		report := reportOf(t, e)
		sameSet(t, lines(report), want)
		if f := report.Findings[0]; f.Message != "x patch z" || f.Location.Line != 4 && f.Location.Line != 9 {
			t.Errorf("got %q at %s", f.Message, f.Location)
		}
	}
}
