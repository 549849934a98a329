package replay

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/scenario"
	"github.com/vestige-k8s/vestige/internal/source"
	"github.com/vestige-k8s/vestige/internal/testenv"
)

func readJSON[T any](t testing.TB, path string) (value T) {
	t.Helper()
	data, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(data, &value)
	}
	if err != nil {
		t.Fatal(err)
	}
	return value
}

// perBirth lists findings as the real tools see them: a blocked birth stops at its first refusal.
func perBirth(findings []finding.Finding) []string {
	blockedAt := map[string]string{}
	for _, f := range findings {
		for _, birth := range f.BornIn {
			if at := blockedAt[birth]; f.Type == finding.UpgradeBlocked && (at == "" || history.CompareNames(f.At, at) < 0) {
				blockedAt[birth] = f.At
			}
		}
	}
	var out []string
	for _, f := range findings {
		if object.IsSecretValue(f.ID, f.Path) {
			f.Value = nil
		}
		for _, birth := range f.BornIn {
			if f.At == blockedAt[birth] {
				out = append(out, fmt.Sprintf("born %s: %s %s %s %q at %q = %s", birth, f.Type, f.Group, f.ID, []string(f.Path), f.At, finding.Text(f.Value)))
			}
		}
	}
	return out
}

func TestUpgradeVectors(t *testing.T) {
	scenarios := testenv.UpgradeScenarios(t)
	for _, path := range scenarios {
		dir := filepath.Dir(path)
		t.Run(filepath.Base(dir), func(t *testing.T) {
			want := readJSON[struct {
				Appliers map[string]string
				Findings []finding.Finding
			}](t, path)
			options := scenario.Options{Paths: []string{"chain"}, Namespace: "app", ReleaseName: "app"}
			for release, name := range want.Appliers {
				options.Appliers = append(options.Appliers, release+"="+name)
			}
			h := open(t, source.Options{}, filepath.Join(dir, "releases"))
			got := run(t, h, options)
			// The vectors record what a server answers, and know nothing of pods.
			got.Findings = slices.DeleteFunc(got.Findings, func(f finding.Finding) bool { return f.FromHopRule() })
			sameSet(t, perBirth(got.Findings), perBirth(want.Findings))
			for _, w := range want.Findings {
				if !slices.ContainsFunc(got.Findings, func(f finding.Finding) bool { return f.ID == w.ID && strings.Contains(f.Error, w.Error) }) {
					t.Errorf("no refusal of %s says %q", w.ID, w.Error)
				}
			}
			for _, f := range got.Findings {
				if f.Cause.LastSet == nil || f.Cause.LastSet.Line == 0 || f.Cause.Why == "" || f.Fix.Summary == "" {
					t.Errorf("%s %s lacks a line, a reason or a fix: %+v, %+v", f.ID, f.Path, f.Cause, f.Fix)
				}
			}
		})
	}
}
