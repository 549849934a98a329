package kustomize

import (
	"fmt"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/source/tree"
)

const crd = `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: as.example.com
spec:
  versions:
  - name: v1
    schema:
      openAPIV3Schema:
        description: It says
          no
        properties:
          size:
            default: DEFAULT

        type: object
    served: true
`

func TestABuildWithoutSchemasGivesTheSameObjects(t *testing.T) {
	const patch = "patches:\n- target: {kind: CustomResourceDefinition}\n  patch: |\n    - "
	for _, c := range []struct {
		kustomization, value string
		spared               bool
	}{
		{"labels: [{pairs: {a: b}}]", "1", true},
		{patch + "{op: replace, path: /spec/versions/0/served, value: false}", "[a, b]", true},
		{patch + "{op: copy, from: /spec/versions/0, path: /spec/versions/1}", "1", true},
		{patch + "{op: add, path: /spec/versions/0/schema/openAPIV3Schema/properties/size/type, value: integer}", "1", false},
		{"secretGenerator: [{name: s, files: [crd.yaml]}]", "1", false},
		{"", "yes", false}, {"", "[a, off]", false}, {"", "2020-01-01", false},
	} {
		files := tree.Tree{FS: fstest.MapFS{
			"kustomization.yaml": {Data: []byte("resources: [crd.yaml]\n" + c.kustomization)},
			"crd.yaml":           {Data: []byte(strings.Replace(crd, "DEFAULT", c.value, 1))},
		}}
		describe := func(release *history.Release, err error) string {
			if err != nil {
				t.Fatal(err)
			}
			line, exact := release.Manifests[0].Locate(object.Path{"spec", "versions", "name=v1", "schema", schemaKey, "type"})
			return fmt.Sprint(history.Objects(release.Manifests), line, exact)
		}
		if got, want := describe(Load(files, Remote{})), describe(load(files, Remote{}, nil, nil)); got != want {
			t.Errorf("%v:\n got %s\nwant %s", c, got, want)
		}
		hidden := newSchemas()
		_, _ = load(files, Remote{}, nil, hidden)
		if spared := len(hidden.byName) > 0 && !hidden.needed; spared != c.spared {
			t.Errorf("%v: spared is %t", c, spared)
		}
	}
}
