package rule

import (
	"testing"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/testenv"
)

// exampleCluster is whole: what it lacks is gone.
func exampleCluster(t *testing.T, text, fresh string) *Cluster {
	t.Helper()
	c := &Cluster{Objects: testenv.Set(t, text), Gone: func(id object.ID) bool { return !isBuiltinRole(id) && id.Kind != "Group" && id.Kind != "User" }}
	if fresh != "" {
		c.Fresh = exampleCluster(t, fresh, "")
		c.Predicted = []finding.Finding{{Type: finding.LeftoverField, ID: object.NamespaceID("shop"), Path: object.Path{"metadata", "labels", "tier"}, Value: "old"}}
	}
	return c
}

func TestEveryRuleHasDocsAndExamples(t *testing.T) {
	seen := map[string]bool{}
	for _, r := range All() {
		t.Run(r.ID, func(t *testing.T) {
			if seen[r.ID] {
				t.Error("the ID is used twice")
			}
			seen[r.ID] = true
			if r.ID == "" || r.Title == "" || r.Why == "" || r.Fix == "" || r.Severity.Rank() < 0 || r.Passing == "" || r.Failing == "" {
				t.Fatal("it lacks an ID, title, severity, reason, fix or example")
			}
			if r.CheckHop != nil {
				return // Its examples need a replay.
			}
			if hits := Run(exampleCluster(t, r.Passing, r.Fresh), r); len(hits) > 0 {
				t.Errorf("the passing example fails: %+v", hits)
			}
			hits := Run(exampleCluster(t, r.Failing, r.Fresh), r)
			if len(hits) == 0 {
				t.Error("the failing example passes")
			}
			for _, hit := range hits {
				if hit.Message == "" || hit.Subject.Name == "" {
					t.Errorf("a hit lacks its message or subject: %+v", hit)
				}
			}
		})
	}
}
