package audit_test

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/vestige-k8s/vestige/internal/check/rule"
	"github.com/vestige-k8s/vestige/internal/cluster/controlplane"
	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/testenv/clitest"
	"github.com/vestige-k8s/vestige/internal/testenv/helmrun"
	"github.com/vestige-k8s/vestige/internal/testenv/planetest"
)

func TestAgreesWithRealHelm(t *testing.T) {
	plane := planetest.New(t, controlplane.Options{Inert: true})
	helmrun.Prepare(t, plane)
	var ran, agreed, differences, refusals, deletions atomic.Int64
	t.Cleanup(func() {
		t.Logf("%d of %d sequences agree, with %d differences from a fresh install, %d refused upgrades and %d deleted objects",
			agreed.Load(), ran.Load(), differences.Load(), refusals.Load(), deletions.Load())
	})
	for seed := range helmrun.Count(t, 4) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			ran.Add(1)
			run := helmrun.Start(t, plane, seed)
			cluster := []string{"-n", run.Namespace, "--kubeconfig", plane.Kubeconfig}
			found := checkAudit(t, run, clitest.Audit(t, "", cluster...))
			refused, deleted := checkPreflight(t, run, cluster)
			t.Logf("agrees: %t; differences: %d; refused: %t; deleted: %d", !t.Failed(), found, refused, deleted)
			differences.Add(int64(found))
			deletions.Add(int64(deleted))
			if refused {
				refusals.Add(1)
			}
			if !t.Failed() {
				agreed.Add(1)
			}
		})
	}
}

// checkPreflight predicts an upgrade, and then has Helm make it.
func checkPreflight(t *testing.T, run *helmrun.Run, cluster []string) (refused bool, deleted int) {
	args := run.Next()
	r, before := clitest.Preflight(t, "", append(cluster, args...)...), run.Objects()
	out, succeeded := run.Do(append([]string{"upgrade"}, args...)...)
	if r.Upgrade.Refused == succeeded || len(r.Unread) > 0 {
		t.Errorf("predicted a refusal: %t, with %s and unread %v; Helm said: %s", r.Upgrade.Refused, r.Lines(finding.Medium), r.Unread, out)
	}
	if !succeeded {
		return true, 0
	}
	after := run.Objects()
	gone := slices.DeleteFunc(before.IDs(), func(id object.ID) bool { return after[id] != nil })
	if slices.SortFunc(gone, object.ID.Compare); !slices.Equal(gone, r.Upgrade.Deletes) {
		t.Errorf("predicted that it deletes %v, and it deleted %v", r.Upgrade.Deletes, gone)
	}
	return false, len(gone)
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
