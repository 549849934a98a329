package cvo

import (
	"strings"
	"testing"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/manifest/edit"
	"github.com/vestige-k8s/vestige/internal/sim/applier"
	"github.com/vestige-k8s/vestige/internal/sim/applier/merge/mergetest"
	"github.com/vestige-k8s/vestige/internal/testenv"
)

func TestExplainsAndRepairs(t *testing.T) {
	const (
		namespace = "{apiVersion: v1, kind: Namespace, metadata: {name: a, "
		secret    = "{apiVersion: v1, kind: Secret, metadata: {name: a, "
	)
	for name, c := range map[string]struct {
		release, before, after string
		why, fix               string
		edits, byDesign        bool
	}{
		"dropped label": {release: "4.20", before: namespace + `labels: {a/b: "1"}}}`, after: namespace + "}}",
			why: "adds and overwrites labels", fix: `Set metadata.labels["a/b"] to ""`, edits: true},
		"dropped node selector": {release: "4.20", before: deployment("nodeSelector: {a: b}"), after: deployment(""),
			why: "nodeSelector keys", fix: "No manifest change"},
		"create-only": {release: "4.20", before: namespace + "}}", after: namespace + `annotations: {release.openshift.io/create-only: "True"}}}`,
			why: "create-only", fix: "remove the annotation", byDesign: true},
		"dropped account": {release: "4.20", before: deployment("serviceAccountName: a"), after: deployment(""),
			why: "only if the manifest gives", fix: `to "default"`, edits: true},
		"dropped env": {release: "4.7", before: container("env: [{name: a}]"), after: container(""),
			why: "only if the manifest gives", fix: "The CVO of 4.8 repairs it", edits: true},
		"dropped user": {release: "4.11.0-fc.3", before: container("securityContext: {runAsUser: 1}"), after: container("securityContext: {}"),
			why: "only if the manifest gives", fix: "No manifest change can remove the field"},
		"dropped security context": {release: "4.10", before: container("securityContext: {privileged: true}"), after: container(""),
			why: "leaves securityContext alone", fix: "privileged to false", edits: true},
		"dropped volume": {release: "4.8", before: deployment("volumes: [{name: a}]"), after: deployment(""),
			why: "never removes or reorders", fix: "The CVO of 4.9 repairs it"},
		"edited toleration": {release: "4.20", before: deployment("tolerations: [{key: a}]"), after: deployment("tolerations: [{key: b}]"),
			why: "never removes or reorders", fix: "No manifest change"},
		"ignored pod field": {release: "4.20", before: deployment("hostPID: true"), after: deployment(""),
			why: "never updates it", fix: "No manifest change"},
		"ignored container field": {release: "4.20", before: container(""), after: container("imagePullPolicy: Always"),
			why: "never updates it", fix: "rename the container"},
		"service host": {release: "4.9", before: container("env: [{name: KUBERNETES_SERVICE_HOST, value: a}]"), after: container("env: [{name: KUBERNETES_SERVICE_HOST, value: b}]"),
			why: "keeps the live value", fix: "The CVO of 4.12 repairs it"},
		"generic metadata": {release: "4.7", before: secret + "labels: {a: b}}}", after: secret + "}}",
			why: "only the metadata differs", fix: "Change any field outside metadata"},
		"generic top-level map": {release: "4.20", before: secret + "}, data: {a: Yg==}}", after: secret + "}}",
			why: "keeps the others", fix: "Set data to {}", edits: true},
		"generic top-level scalar": {release: "4.20", before: secret + "}, immutable: false}", after: secret + "}}",
			why: "keeps the others", fix: "Set immutable to null", edits: true},
	} {
		t.Run(name, func(t *testing.T) {
			tool, before, after := at(t, c.release), testenv.Object(t, c.before), testenv.Object(t, c.after)
			residue := mergetest.Compare(t, tool, before, after)
			if residue.Finding == nil {
				t.Fatal("the upgrade leaves nothing")
			}
			e := tool.Explain(residue)
			if !strings.Contains(e.Why, c.why) || !strings.Contains(e.Fix.Summary, c.fix) || e.ByDesign != c.byDesign || (e.Fix.Edit != nil) != c.edits {
				t.Fatalf("got %+v", e)
			}
			if c.edits {
				if left := mergetest.Compare(t, tool, before, edit.With(after, e.Fix.Edit.Path, e.Fix.Edit.Value)).Finding; left != nil {
					t.Errorf("after the edit, %s still differs", left.Path)
				}
			}
		})
	}
}

func TestRenamingAContainerRepairsItsIgnoredFields(t *testing.T) {
	before, after := container("imagePullPolicy: Always"), deployment("containers: [{name: web2, image: web}]")
	if left := mergetest.Compare(t, at(t, "4.2"), testenv.Object(t, before), testenv.Object(t, after)).Finding; left != nil {
		t.Errorf("%s still differs", left.Path)
	}
}

func TestOrphansGetADeleteManifestOnlyWhereItWorks(t *testing.T) {
	old := testenv.Object(t, container(""))
	for release, works := range map[string]bool{"4.8": false, "4.9": true} {
		tool := at(t, release)
		fix := tool.Explain(applier.Case{Finding: &finding.Finding{Type: finding.Orphan, ID: old.ID()}}).Fix
		gone := new(mergetest.Store).Apply(t, tool, old, old.With("true", "metadata", "annotations", DeleteAnnotation)).Object == nil
		if offered := fix.Edit != nil && fix.Edit.Op == finding.AddDeleteManifest; offered != works || gone != works {
			t.Errorf("%s: offered %v, deleted %v, want %v", release, offered, gone, works)
		}
	}
}
