package audit_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/vestige-k8s/vestige/internal/check/rule"
	"github.com/vestige-k8s/vestige/internal/cluster/controlplane"
	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/testenv/clitest"
	"github.com/vestige-k8s/vestige/internal/testenv/helmrun"
	"github.com/vestige-k8s/vestige/internal/testenv/planetest"
)

func TestAgreesWithRealHelm(t *testing.T) {
	plane := planetest.New(t, controlplane.Options{Inert: true})
	helmrun.Prepare(t, plane)
	sequences, differences := helmrun.Count(t, 12), 0
	for seed := range sequences {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			run := helmrun.Start(t, plane, seed)
			differences += checkAudit(t, run, clitest.Audit(t, "", "-n", run.Namespace, "--kubeconfig", plane.Kubeconfig))
		})
	}
	t.Logf("%d differences from a fresh install were due and found in %d sequences", differences, sequences)
}

// checkAudit requires each difference from a fresh install and nothing else, and returns how many were due and found. The
// records cannot show them all while a release is stuck between two revisions, or once Helm has dropped some.
func checkAudit(t *testing.T, run *helmrun.Run, r clitest.Report) (agreed int) {
	var found []string
	stuck := false
	for _, f := range r.Findings {
		stuck = stuck || f.Rule == rule.ReleaseStuck
		if f.Rule == rule.Residue || f.Rule == rule.Drift {
			found = append(found, helmrun.Difference(f.ID, f.Path))
		}
	}
	if stuck != run.Stuck() {
		t.Errorf("reported as stuck: %t", stuck)
	}
	if text := finding.Text(r.Report); strings.Contains(text, "not-real") || strings.Contains(text, "bm90LXJlYW") {
		t.Error("the report holds a Secret's value")
	}
	truth, deployed := run.Differences()
	for _, difference := range found {
		if deployed && !slices.Contains(truth, difference) {
			t.Errorf("false alarm: %s", difference)
		}
	}
	for _, difference := range truth {
		switch {
		case stuck || run.Pruned:
		case slices.Contains(found, difference):
			agreed++
		default:
			t.Errorf("missed: %s", difference)
		}
	}
	return agreed
}
