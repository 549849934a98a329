package cvo

import (
	"slices"
	"strings"
	"testing"

	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver"
	"github.com/vestige-k8s/vestige/internal/sim/applier"
	"github.com/vestige-k8s/vestige/internal/sim/applier/merge/mergetest"
	"github.com/vestige-k8s/vestige/internal/testenv"
)

func at(t testing.TB, release string) applier.Applier {
	tool, err := New(applier.Options{Release: release})
	if err != nil {
		t.Fatal(err)
	}
	return tool
}

func deployment(pod string) string {
	return "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {template: {spec: {" + pod + "}}}}"
}

func container(fields string) string {
	return deployment("containers: [{name: web, image: web, " + fields + "}]")
}

func TestVersionOf(t *testing.T) {
	for _, c := range []struct {
		release, pin string
		want         Version
	}{
		{"4.8", "", Version{8, 8}},
		{"v4.8.11", "", Version{8, 8}},
		{"4.11.0-fc.3", "", Version{11, 10}},
		{"4.11.2-rc.1", "", Version{11, 11}},
		{"4.1.0-rc.0", "", Version{1, 1}},
		{"4.21.0-ec.1", "", Version{Newest, Newest}},
		{"5.0", "", Version{Newest, Newest}},
		{"1.2.0", "", Version{Newest, Newest}},
		{"1.2.0", "4.6", Version{6, 6}},
		{"4.12", "4.6", Version{6, 6}},
	} {
		if got, err := VersionOf(c.release, c.pin); err != nil || got != c.want {
			t.Errorf("%s pinned to %q: got %v, %v, want %v", c.release, c.pin, got, err, c.want)
		}
	}
	if _, err := VersionOf("4.8", "3.11"); err == nil {
		t.Error("a pin that is no OpenShift 4 version was accepted")
	}
}

func TestLaneOf(t *testing.T) {
	for file, want := range map[string]Lane{
		"release-manifests/0000_50_console-operator_01_role.yaml": {50, "console-operator"},
		"0000_05_a_b.yaml": {5, "a"},
		"0001_00_a_b.yaml": {},
		"0000_50_a.yaml":   {},
		"0000_50_a-_b.yml": {},
	} {
		if got, ok := LaneOf(file); got != want || ok != (want != Lane{}) {
			t.Errorf("%s: got %v, %v", file, got, ok)
		}
	}
}

func TestWrites(t *testing.T) {
	const (
		plain   = `{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}`
		deleted = `{apiVersion: v1, kind: ConfigMap, metadata: {name: a, annotations: {release.openshift.io/delete: "true", release.openshift.io/create-only: "true"}}}`
	)
	for name, c := range map[string]struct {
		release, existing, required string
		install                     bool
		want                        []apiserver.Verb
	}{
		"nothing when nothing differs":      {release: "4.20", existing: plain, required: plain},
		"delete wins over create-only":      {release: "4.9", existing: plain, required: deleted, want: []apiserver.Verb{apiserver.Delete}},
		"no delete at install":              {release: "4.9", existing: plain, required: deleted, install: true},
		"a delete manifest is not created":  {release: "4.9", required: deleted},
		"before 4.9 it is an ordinary one":  {release: "4.8", required: deleted, want: []apiserver.Verb{apiserver.Create}},
		"a ClusterOperator is only a gate":  {release: "4.20", required: `{apiVersion: config.openshift.io/v1, kind: ClusterOperator, metadata: {name: a}}`},
		"false is absent in a plain field":  {release: "4.4", existing: deployment(""), required: deployment("hostNetwork: false")},
		"a toleration matches once decoded": {release: "4.8", existing: `{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {template: {spec: {dnsPolicy: ClusterFirst, terminationGracePeriodSeconds: 30, tolerations: [{operator: Exists}]}}}}`, required: deployment(`tolerations: [{operator: Exists, value: ""}]`)},
	} {
		t.Run(name, func(t *testing.T) {
			store := new(mergetest.Store)
			if c.existing != "" {
				store.Object = testenv.Object(t, c.existing)
			}
			step := mergetest.Step(testenv.Object(t, c.required))
			if c.install {
				step.Verb = applier.Install
			}
			if _, err := at(t, c.release).Apply(store, step); err != nil || !slices.Equal(store.Writes, c.want) {
				t.Errorf("got %v, %v, want %v", store.Writes, err, c.want)
			}
		})
	}
}

func TestDeleteAnnotationMustBeTrue(t *testing.T) {
	required := testenv.Object(t, `{apiVersion: v1, kind: ConfigMap, metadata: {name: a, annotations: {release.openshift.io/delete: "True"}}}`)
	if _, err := at(t, "4.9").Apply(new(mergetest.Store), mergetest.Step(required)); err == nil || !strings.Contains(err.Error(), `only "true"`) {
		t.Errorf("got %v", err)
	}
}

func TestMergeSharesWhatItLeaves(t *testing.T) {
	before := testenv.Object(t, container(""))
	store := new(mergetest.Store).Apply(t, at(t, "4.20"), before, before)
	spec := store.Object.Map("spec")
	store.Apply(t, at(t, "4.20"), before.With("x", "metadata", "labels", "a"))
	if store.Object.Label("a") != "x" || !object.Same(spec, store.Object.Map("spec")) {
		t.Errorf("a new label gave %v, with a copy of the spec", store.Object)
	}
}

func TestMalformedManifestsDoNotPanic(t *testing.T) {
	good := testenv.Object(t, container("ports: [{containerPort: 1}], env: [{name: a}], securityContext: {runAsUser: 1}"))
	for _, pod := range []string{
		"containers: 1, volumes: {a: b}, tolerations: [1, [], null], securityContext: []",
		"containers: [null, 1, {name: web, env: {a: b}, ports: [[]], securityContext: x, livenessProbe: {httpGet: []}}], hostNetwork: []",
	} {
		for minor := Oldest; minor <= Newest; minor++ {
			if new(mergetest.Store).Apply(t, at(t, minor.String()), good, testenv.Object(t, deployment(pod)), good).Object.Name() != "web" {
				t.Errorf("%s lost the object", minor)
			}
		}
	}
}
