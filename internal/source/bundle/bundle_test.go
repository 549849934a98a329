package bundle

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/manifest"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/source/tree"
)

const sample = `apiVersion: operators.coreos.com/v1alpha1
kind: ClusterServiceVersion
metadata:
  name: app.v1.0.0
  annotations: {olm.skipRange: ">=0.1.0 <1.0.0"}
spec:
  version: 1.0.0
  install:
    spec:
      permissions:
      - serviceAccountName: runner
      - serviceAccountName: runner
      - serviceAccountName: default
      clusterPermissions:
      - serviceAccountName: shipped
        rules: [{verbs: [use]}]
      deployments:
      - name: operator
        label: {tier: control}
        spec:
          replicas: 1
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: shipped, namespace: placeholder}
---
apiVersion: v1
kind: Service
metadata: {name: metrics}
`

func load(text string) (*history.Release, Upgrades, error) {
	return Load(tree.Tree{FS: fstest.MapFS{"manifests/app.clusterserviceversion.yaml": {Data: []byte(text)}}}, "operators")
}

func TestTheInstallStrategyBecomesObjects(t *testing.T) {
	release, _, err := load(sample)
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	byKind := map[string]history.Manifest{}
	for _, m := range release.Manifests {
		got, byKind[m.Object.Kind()] = append(got, fmt.Sprint(m.Object.ID(), " ", m.Role == history.Embedded)), m
	}
	want := []string{
		"ServiceAccount shipped true", "Service metrics false", "ServiceAccount runner true",
		"Role app-runner true", "RoleBinding app-runner true", "Role app-runner-2 true", "RoleBinding app-runner-2 true",
		"Role app-default true", "RoleBinding app-default true", "ClusterRole app-shipped true", "ClusterRoleBinding app-shipped true", "Deployment operator true",
	}
	if !slices.Equal(got, want) {
		t.Errorf("objects = %q", got)
	}
	deployment := byKind["Deployment"]
	if at, _ := deployment.Locate(object.Path{"spec", "replicas"}); at.Line != 21 || deployment.Object.Label("tier") != "control" {
		t.Errorf("replicas at %s in %v", at, deployment.Object)
	}
	if subject := byKind["ClusterRoleBinding"].Object.Items("subjects")[0]; subject.Text("namespace") != "operators" || subject.Text("name") != "shipped" {
		t.Errorf("subject = %v", subject)
	}
}

func TestFaultsNameTheirLine(t *testing.T) {
	for _, test := range []struct{ old, replacement, want string }{
		{"version: 1.0.0", "version: one", ":7: spec.version"},
		{"- name: operator", "- title: operator", ":18: each item of spec.install.spec.deployments needs a name"},
		{"kind: ClusterServiceVersion", "kind: Other", "needs a ClusterServiceVersion"},
		{"kind: Service\n", "kind: ClusterServiceVersion\n", ":27: a bundle has one"},
	} {
		if _, _, err := load(strings.Replace(sample, test.old, test.replacement, 1)); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%s: error = %v, want %q", test.replacement, err, test.want)
		}
	}
}

func TestOLMGoesByTheKindWhereTheVersionIsMissing(t *testing.T) {
	files := fstest.MapFS{"manifests/app.clusterserviceversion.yaml": {Data: []byte(sample)}, "manifests/role.yaml": {Data: []byte("kind: ClusterRole\nmetadata: {name: reader}")}}
	release, _, err := Load(tree.Tree{FS: files}, "operators")
	if err != nil || len(release.Warnings) != 1 || !slices.ContainsFunc(release.Manifests, func(m history.Manifest) bool {
		return m.Object.ID() == object.ID{Group: rbacGroup, Kind: "ClusterRole", Name: "reader"}
	}) {
		t.Fatalf("got %v, %v; want the role and a warning", release, err)
	}
	files["manifests/role.yaml"].Data = []byte("kind: PrometheusRule\nmetadata: {name: reader}")
	if _, _, err := Load(tree.Tree{FS: files}, "operators"); err == nil || !strings.Contains(err.Error(), "role.yaml:1: "+manifest.NoAPIVersion) {
		t.Errorf("for a kind that OLM must look up, the error is %v", err)
	}
}

func FuzzLoad(f *testing.F) {
	f.Add(sample)
	f.Fuzz(func(t *testing.T, text string) {
		release, upgrades, err := load(text)
		if err != nil {
			return
		}
		upgrades.Follows(Upgrades{})
		for _, m := range release.Manifests {
			if at, _ := m.Locate(object.Path{"spec"}); m.Object.ID().Name == "" || at.File == "" {
				t.Errorf("%v at %s", m.Object, at)
			}
		}
	})
}
