package replay

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/sim/scenario"
	"github.com/vestige-k8s/vestige/internal/source"
	"github.com/vestige-k8s/vestige/internal/testenv"
)

// plainHistory names its releases 1, 2, 3 and so on.
func plainHistory(t testing.TB, releases ...string) *history.History {
	t.Helper()
	h := &history.History{}
	for i, text := range releases {
		release := &history.Release{Name: fmt.Sprint(i + 1), Format: history.Plain}
		for _, doc := range testenv.Docs(t, text) {
			release.Manifests = append(release.Manifests, history.Manifest{Doc: doc})
		}
		h.Releases = append(h.Releases, release)
	}
	return h
}

func open(t testing.TB, options source.Options, paths ...string) *history.History {
	t.Helper()
	h, err := source.Open(t.Context(), paths, options)
	if err != nil {
		t.Fatal(err)
	}
	return h
}

func engine(t testing.TB, h *history.History, options scenario.Options) *Engine {
	t.Helper()
	e, err := Open(t.Context(), h, options)
	if err != nil {
		t.Fatal(err)
	}
	return e
}

func routeOf(t testing.TB, e *Engine, versions ...string) scenario.Route {
	t.Helper()
	route, err := e.scenario.Route(versions...)
	if err != nil {
		t.Fatal(err)
	}
	return route
}

func reportOf(t testing.TB, e *Engine) *finding.Report {
	t.Helper()
	report, err := e.Report(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return report
}

func run(t testing.TB, h *history.History, options scenario.Options) *finding.Report {
	t.Helper()
	return reportOf(t, engine(t, h, options))
}

// only returns a report's one finding.
func only(t testing.TB, report *finding.Report) finding.Finding {
	t.Helper()
	if len(report.Findings) != 1 {
		t.Fatalf("want one finding, got:\n%s", strings.Join(lines(report), "\n"))
	}
	return report.Findings[0]
}

// lines sums up each finding as type, object, path, refusing hop and births.
func lines(report *finding.Report) []string {
	var out []string
	for _, f := range report.Findings {
		parts := []string{string(f.Type), f.String(), f.Path.String()}
		if f.At != "" {
			parts = append(parts, "at", f.At)
		}
		out = append(out, strings.Join(strings.Fields(strings.Join(parts, " ")), " ")+" born "+strings.Join(f.BornIn, ","))
	}
	slices.Sort(out)
	return out
}

// sameSet reports what is missing from got, and what is extra.
func sameSet(t testing.TB, got, want []string) {
	t.Helper()
	for _, line := range want {
		if !slices.Contains(got, line) {
			t.Errorf("missing: %.600s", line)
		}
	}
	for _, line := range got {
		if !slices.Contains(want, line) {
			t.Errorf("extra:   %.600s", line)
		}
	}
	if len(got) != len(want) {
		t.Errorf("got %d lines, want %d", len(got), len(want))
	}
}
