package librarygo

import (
	"slices"
	"strings"
	"testing"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/manifest/edit"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver"
	"github.com/vestige-k8s/vestige/internal/sim/applier"
	"github.com/vestige-k8s/vestige/internal/sim/applier/cvo"
	"github.com/vestige-k8s/vestige/internal/sim/applier/merge/mergetest"
	"github.com/vestige-k8s/vestige/internal/testenv"
)

const (
	namespace  = "{apiVersion: v1, kind: Namespace, metadata: {name: a, "
	secret     = "{apiVersion: v1, kind: Secret, metadata: {name: a}, "
	deployment = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: a, "
	class      = "{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: a, annotations: {storageclass.kubernetes.io/is-default-class: "
)

func TestExplainsAndRepairs(t *testing.T) {
	for name, c := range map[string]struct {
		before, after, why, fix string
		edits, byDesign         bool
	}{
		"dropped label": {before: namespace + "labels: {a/b: c}}}", after: namespace + "}}",
			why: "removes one only if", fix: `Add a/b-: ""`, edits: true},
		"no marker where create would send it": {before: deployment + "labels: {a: c}}}", after: deployment + "}}",
			why: "removes one only if", fix: `Set metadata.labels.a to ""`, edits: true},
		"ignored field": {before: namespace + "finalizers: [a]}}", after: namespace + "}}",
			why: "never updates it", fix: "No manifest change"},
		"token key": {before: secret + "type: kubernetes.io/service-account-token, data: {a: Yg==}}", after: secret + "type: kubernetes.io/service-account-token}",
			why: "token Secret", fix: `Set data.a to ""`, edits: true},
		"default class": {before: class + `"true"}}}`, after: class + `"false"}}}`,
			why: "to administrators", fix: "No manifest change", byDesign: true},
	} {
		t.Run(name, func(t *testing.T) {
			before, after := testenv.Object(t, c.before), testenv.Object(t, c.after)
			residue := mergetest.Compare(t, Applier{}, before, after)
			if residue.Finding == nil {
				t.Fatal("the upgrade leaves nothing")
			}
			e := Applier{}.Explain(residue)
			if !strings.Contains(e.Why, c.why) || !strings.Contains(e.Fix.Summary, c.fix) || e.ByDesign != c.byDesign || (e.Fix.Edit != nil) != c.edits {
				t.Fatalf("got %+v", e)
			}
			if c.edits {
				if left := mergetest.Compare(t, Applier{}, before, edit.With(after, e.Fix.Edit.Path, e.Fix.Edit.Value)).Finding; left != nil {
					t.Errorf("after the edit, %s still differs", left.Path)
				}
			}
		})
	}
}

func TestOnlyAPayloadsOrphanGetsADeleteManifest(t *testing.T) {
	tool := Applier{payload: cvo.Version{Select: cvo.Newest}}
	for role, want := range map[history.Role]bool{history.Operand: true, history.Regular: false} {
		e := tool.Explain(applier.Case{Finding: &finding.Finding{Type: finding.Orphan}, Manifests: []history.Manifest{{Role: role}}})
		if (e.Fix.Edit != nil) != want {
			t.Errorf("role %d: got %+v", role, e.Fix)
		}
	}
}

func TestANewSecretTypeMeansDeleteAndCreate(t *testing.T) {
	store := &mergetest.Store{Object: testenv.Object(t, secret+"type: Opaque}")}
	store.Apply(t, Applier{}, testenv.Object(t, secret+"type: example.com/other}"))
	if !slices.Equal(store.Writes, []apiserver.Verb{apiserver.Delete, apiserver.Create}) {
		t.Errorf("got %v", store.Writes)
	}
}

func TestConflictingSecretValuesAreAnErrorThatQuotesNeither(t *testing.T) {
	_, err := Applier{}.Apply(new(mergetest.Store), mergetest.Step(testenv.Object(t, secret+"data: {k: b25l}, stringData: {k: hunter2}}")))
	if err == nil || !strings.Contains(err.Error(), `"k"`) || strings.Contains(err.Error(), "hunter2") || strings.Contains(err.Error(), "b25l") {
		t.Errorf("got %v", err)
	}
}
