package apiserver_test

import (
	"os"
	"slices"
	"testing"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver"
	"github.com/vestige-k8s/vestige/internal/testenv"
)

func TestRemovedVersionsMatchARecordedServer(t *testing.T) {
	text, err := os.ReadFile("testdata/kubernetes-1.17.yaml")
	if err != nil {
		t.Fatal(err)
	}
	// Later releases added these fields, whose defaults show on every old object. Only controllers use the last.
	ignored := []string{"maxSurge", "whenDeleted", "whenScaled", "templateGeneration"}
	for docs := range slices.Chunk(testenv.Docs(t, string(text)), 3) {
		slot := created(t, docs[0].Object, nil)
		for _, doc := range docs[1:] {
			got := do(t, slot, request(apiserver.Get, "", doc.Object))
			for _, d := range object.Diff(got.Content(), doc.Object.Content(), nil) {
				if !slices.Contains(ignored, d.Path.Last()) || d.Left != nil && d.Right != nil {
					t.Errorf("%s read as %s: %s is %s, want %s", docs[0].Object.GVK(), doc.Object.APIVersion(), d.Path, finding.Text(d.Left), finding.Text(d.Right))
				}
			}
		}
	}
}
