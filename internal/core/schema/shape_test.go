package schema

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/applyconfigurations"
	"k8s.io/client-go/kubernetes/scheme"
	smd "sigs.k8s.io/structured-merge-diff/v6/schema"

	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/testenv"
)

var update = flag.Bool("update", false, "rewrite listkeys.txt")

func TestListKeysFollowClientGo(t *testing.T) {
	converter := applyconfigurations.NewTypeConverter(scheme.Scheme)
	kindsByLists := map[string][]string{}
	for gvk := range scheme.Scheme.AllKnownTypes() {
		o := &unstructured.Unstructured{}
		o.SetGroupVersionKind(gvk)
		typed, err := converter.ObjectToTyped(o)
		if err != nil {
			continue // lists and options have no apply schema
		}
		lists := keyedLists(typed.Schema(), typed.TypeRef(), nil, nil)
		if lists != "\tmetadata.ownerReferences uid\n" && lists != "" {
			kindsByLists[lists] = append(kindsByLists[lists], gvk.GroupVersion().String()+"/"+gvk.Kind)
		}
	}
	var sections []string
	for _, lists := range slices.Sorted(maps.Keys(kindsByLists)) {
		sections = append(sections, strings.Join(slices.Sorted(slices.Values(kindsByLists[lists])), " ")+"\n"+lists)
	}
	slices.Sort(sections)
	want := strings.Join(sections, "")
	if *update {
		if err := os.WriteFile("listkeys.txt", []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if listKeys != want {
		t.Error("listkeys.txt is stale; run go test ./internal/core/schema -update")
	}
}

func keyedLists(s *smd.Schema, ref smd.TypeRef, path, enclosing []string) string {
	if ref.NamedType != nil {
		if slices.Contains(enclosing, *ref.NamedType) {
			return ""
		}
		enclosing = append(slices.Clip(enclosing), *ref.NamedType)
	}
	atom, _ := s.Resolve(ref)
	var b strings.Builder
	switch {
	case atom.Scalar != nil:
	case atom.List != nil && len(atom.Keys) > 0:
		fmt.Fprintf(&b, "\t%s %s\n", strings.Join(path, "."), strings.Join(slices.Sorted(slices.Values(atom.Keys)), " "))
		b.WriteString(keyedLists(s, atom.List.ElementType, path, enclosing))
	case atom.Map != nil:
		for _, field := range atom.Fields {
			if field.Name != "status" {
				b.WriteString(keyedLists(s, field.Type, append(slices.Clip(path), field.Name), enclosing))
			}
		}
	}
	return b.String()
}

func TestShapeOf(t *testing.T) {
	crd := testenv.Object(t, `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: kilns.example.com}
spec:
  versions:
  - name: v1
    schema:
      openAPIV3Schema:
        properties:
          spec:
            properties:
              steps: {type: array}
              shelves:
                additionalProperties:
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [row, column]
`)
	for _, c := range []struct {
		apiVersion, kind, path string
		want                   []string
	}{
		{"v1", "Service", "spec.ports", []string{"port", "protocol"}},
		{"apps/v1", "Deployment", "spec.template.spec.containers.env", []string{"name"}},
		{"apps/v1", "Deployment", "spec.template.spec.tolerations", nil},
		{"v1", "ConfigMap", "metadata.ownerReferences", []string{"uid"}},
		{"example.com/v1", "Kiln", "spec.shelves.top", []string{"column", "row"}},
		{"example.com/v1", "Kiln", "spec.steps", nil},
		{"example.com/v2", "Kiln", "spec.shelves.top", nil},
	} {
		shape := ShapeOf(object.Object{"apiVersion": c.apiVersion, "kind": c.kind}, crd)
		for field := range strings.SplitSeq(c.path, ".") {
			shape = shape.Field(field)
		}
		var got []string
		if shape != nil {
			got = shape.Keys
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s %s %s is keyed by %q, want %q", c.apiVersion, c.kind, c.path, got, c.want)
		}
	}
}
