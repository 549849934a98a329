// Package schema knows what replay needs of the API's types: which kinds are
// namespaced, and which lists are keyed.
package schema

import (
	_ "embed"
	"slices"
	"strings"
	"sync"

	"github.com/vestige-k8s/vestige/internal/core/object"
)

// listKeys is client-go's schema cut down to its keyed lists, because parsing
// the whole takes 0.2 s. `go test ./internal/core/schema -update` writes it.
//
//go:embed listkeys.txt
var listKeys string

var builtinShapes = sync.OnceValue(func() map[string]*object.Shape {
	shapes := map[string]*object.Shape{}
	var root *object.Shape
	for line := range strings.Lines(listKeys) {
		fields := strings.Fields(line)
		if line[0] != '\t' {
			root = &object.Shape{}
			for _, kind := range fields {
				shapes[kind] = root
			}
			continue
		}
		descend(root, strings.Split(fields[0], ".")...).Keys = fields[1:]
	}
	return shapes
})

func descend(shape *object.Shape, fields ...string) *object.Shape {
	for _, field := range fields {
		if shape.Fields == nil {
			shape.Fields = map[string]*object.Shape{}
		}
		if shape.Fields[field] == nil {
			shape.Fields[field] = &object.Shape{}
		}
		shape = shape.Fields[field]
	}
	return shape
}

// ShapeOf returns the keyed lists of an object's kind. crd is a custom resource's definition, or nil.
func ShapeOf(o, crd object.Object) *object.Shape {
	if shape := builtinShapes()[o.APIVersion()+"/"+o.Kind()]; shape != nil {
		return shape
	}
	shape := &object.Shape{}
	if root, _ := VersionSchema(crd, o.GVK().Version); root != nil {
		shape = fromOpenAPI(root)
	}
	descend(shape, "metadata", "ownerReferences").Keys = []string{"uid"}
	return shape
}

// VersionSchema returns a CRD's OpenAPI schema for one version, and its path in the CRD.
func VersionSchema(crd object.Object, version string) (object.Object, object.Path) {
	for _, path := range [...]object.Path{
		{"spec", "versions", "name=" + version, "schema", "openAPIV3Schema"},
		{"spec", "validation", "openAPIV3Schema"},
	} {
		if v, ok := crd.At(path); ok {
			root, _ := v.(map[string]any)
			return root, path
		}
	}
	return nil, nil
}

func fromOpenAPI(node object.Object) *object.Shape {
	shape := &object.Shape{Fields: map[string]*object.Shape{}}
	if node.Text("x-kubernetes-list-type") == "map" {
		for _, key := range node.List("x-kubernetes-list-map-keys") {
			if key, ok := key.(string); ok {
				shape.Keys = append(shape.Keys, key)
			}
		}
		slices.Sort(shape.Keys)
		node = node.Map("items")
	}
	for name := range node.Map("properties") {
		shape.Fields[name] = fromOpenAPI(node.Map("properties", name))
	}
	if values := node.Map("additionalProperties"); values != nil {
		shape.Fields["*"] = fromOpenAPI(values)
	}
	return shape
}
