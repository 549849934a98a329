package helm_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/manifest/edit"
	"github.com/vestige-k8s/vestige/internal/sim/replay"
	"github.com/vestige-k8s/vestige/internal/sim/scenario"
	"github.com/vestige-k8s/vestige/internal/testenv"
	"github.com/vestige-k8s/vestige/internal/testenv/helmtest"
)

func reportOf(t testing.TB, engine *replay.Engine) *finding.Report {
	t.Helper()
	report, err := engine.Report(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return report
}

func describe(f finding.Finding) string {
	text := fmt.Sprintf("%s %s %s %s", f.Type, f.Kind, f.Name, f.Path)
	if f.At != "" {
		text += " at " + f.At
	}
	return strings.Join(strings.Fields(text), " ") + " born " + strings.Join(f.BornIn, ",")
}

func TestScenarios(t *testing.T) {
	for _, s := range helmtest.Scenarios(t) {
		t.Run(s.Name, func(t *testing.T) {
			report, missing := reportOf(t, s.Engine(t)), maps.Clone(s.Findings)
			for _, f := range report.Findings {
				want, expected := missing[describe(f)]
				delete(missing, describe(f))
				if !expected || !strings.Contains(f.Cause.Why, want.Why) || want.Line != "" && fmt.Sprint(f.Location) != want.Line {
					t.Errorf("got %s at %v because: %s\nwant %+v", describe(f), f.Location, f.Cause.Why, want)
				}
			}
			for name := range missing {
				t.Errorf("missing: %s", name)
			}
			if !slices.EqualFunc(report.Notices, s.Notices, strings.Contains) {
				t.Errorf("notices: %q, want %q", report.Notices, s.Notices)
			}
		})
	}
}

func TestEachEditEndsItsFinding(t *testing.T) {
	edits := 0
	for _, s := range helmtest.Scenarios(t) {
		engine := s.Engine(t)
		for _, f := range reportOf(t, engine).Findings {
			if f.Fix.Edit == nil || f.Fix.Edit.Op != finding.SetField {
				continue
			}
			edits++
			releases := slices.Clone(engine.Scenario().History.Releases)
			last := engine.Scenario().Operations.Last()
			target, err := last.Rendered(engine.Scenario().Env(last))
			if err != nil {
				t.Fatal(err)
			}
			target.Manifests, target.Template = slices.Clone(target.Manifests), nil
			for i, m := range target.Manifests {
				if m.Object.Kind() == f.Kind && m.Object.Name() == f.Name {
					target.Manifests[i].Object = edit.With(m.Object, f.Fix.Edit.Path, f.Fix.Edit.Value)
				}
			}
			releases[len(releases)-1] = target
			edited, err := replay.Open(t.Context(), &history.History{Releases: releases}, s.Options)
			if err != nil {
				t.Fatal(err)
			}
			for _, after := range reportOf(t, edited).Findings {
				if after.ID == f.ID && (slices.Equal(after.Path, f.Path) || after.Type == finding.UpgradeBlocked) {
					t.Errorf("%s: after the edit for %s: %s", s.Name, describe(f), describe(after))
				}
			}
		}
	}
	if edits < 8 {
		t.Errorf("only %d findings have an edit", edits)
	}
}

// perBirth has a line for each finding of each birth that was recorded.
func perBirth(findings []finding.Finding, births []string) []string {
	var lines []string
	for _, f := range findings {
		for _, birth := range f.BornIn {
			if slices.Contains(births, birth) {
				lines = append(lines, fmt.Sprintf("born %s: %s %s %s at %q = %s", birth, f.Type, f.ID, f.Path, f.At, finding.Text(f.Value)))
			}
		}
	}
	slices.Sort(lines)
	return slices.Compact(lines)
}

func TestRealChartHistories(t *testing.T) {
	recordings, _ := filepath.Glob(testenv.Shared(t, "vectors", "helm-charts", "*.json"))
	if len(recordings) == 0 {
		t.Fatal("no recordings")
	}
	for _, path := range recordings {
		var recorded struct {
			Births        []string
			Chain, Direct []finding.Finding
		}
		data, err := os.ReadFile(path)
		if err == nil {
			err = json.Unmarshal(data, &recorded)
		}
		if err != nil {
			t.Fatal(err)
		}
		name := strings.TrimSuffix(filepath.Base(path), ".json")
		for paths, findings := range map[string][]finding.Finding{"chain": recorded.Chain, "direct": recorded.Direct} {
			t.Run(name+"/"+paths, func(t *testing.T) {
				options := scenario.Options{Paths: []string{paths}, Namespace: "app", ReleaseName: "app"}
				report := reportOf(t, helmtest.Open(t, testenv.Shared(t, "corpus", "helm", name), options))
				got, want := perBirth(report.Findings, recorded.Births), perBirth(findings, recorded.Births)
				if !slices.Equal(got, want) {
					t.Errorf("got:\n%.200q\nwant:\n%.200q", got, want)
				}
				for _, f := range report.Findings {
					if f.IsCRD() && f.Type == finding.StaleValue && (f.Severity != finding.Info || len(f.Details) == 0) {
						t.Errorf("a change of descriptions is %s, with %d details", f.Severity, len(f.Details))
					}
				}
			})
		}
	}
}
