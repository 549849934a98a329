package prune_test

import (
	"strings"
	"testing"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver"
	"github.com/vestige-k8s/vestige/internal/sim/applier"
	"github.com/vestige-k8s/vestige/internal/sim/applier/catalog"
	"github.com/vestige-k8s/vestige/internal/testenv"
)

func TestDroppedObjects(t *testing.T) {
	for name, tc := range map[string]struct {
		metadata             string
		prunedBefore, pruned bool
		// why is "" if the object is deleted.
		why string
	}{
		"deleted with pruning":    {"", true, true, ""},
		"other Argo CD options":   {"annotations: {argocd.argoproj.io/sync-options: Replace=true}", true, true, ""},
		"left without pruning":    {"", false, false, "Without pruning"},
		"not in the inventory":    {"", false, true, "another tool"},
		"kept by Flux annotation": {"annotations: {kustomize.toolkit.fluxcd.io/prune: disabled}", true, true, "marked not to be pruned"},
		"kept by Flux label":      {"labels: {kustomize.toolkit.fluxcd.io/prune: disabled}", true, true, "marked not to be pruned"},
		"kept by Argo CD":         {"annotations: {argocd.argoproj.io/sync-options: 'Replace=true, Prune=false'}", true, true, "marked not to be pruned"},
	} {
		for _, toolName := range []string{"kubectl", "ssa", "raw-ssa:operator", "replace"} {
			t.Run(name+" "+toolName, func(t *testing.T) {
				doc := testenv.Docs(t, "{apiVersion: v1, kind: ConfigMap, metadata: {name: a, "+tc.metadata+"}}")[0]
				slot := &apiserver.Slot{Server: &apiserver.Server{TrackOwnership: true}}
				step := applier.Step{ID: doc.Object.ID(), Manifests: []history.Manifest{{Doc: doc}}}
				var tool applier.Applier
				for _, prune := range []bool{tc.prunedBefore, tc.pruned} {
					var err error
					if tool, err = catalog.New(toolName, applier.Options{Prune: prune}); err != nil {
						t.Fatal(err)
					}
					if step.Memory, err = tool.Apply(slot, step); err != nil {
						t.Fatal(err)
					}
					step.Manifests = nil
				}
				if (slot.Stored == nil) != (tc.why == "") {
					t.Fatalf("stored: %v", slot.Stored)
				}
				if tc.why == "" {
					return
				}
				e := tool.Explain(applier.Case{Finding: &finding.Finding{Type: finding.Orphan, ID: step.ID}, Upgraded: slot.Stored})
				if !strings.Contains(e.Why, tc.why) || e.ByDesign != (tc.metadata != "") || e.Fix.Command != "kubectl delete configmap/a" {
					t.Errorf("got %+v", e)
				}
			})
		}
	}
}
