package kustomize

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/vestige-k8s/vestige/internal/core/manifest"
	"github.com/vestige-k8s/vestige/internal/core/object"
)

// inputs is what a build read, in order: kustomizations from the top down, bases before their patches.
type inputs struct {
	kustomizations []kustomization
	docs           []manifest.Doc
}

type kustomization struct{ name, text string }

// trace makes a built object locate its fields in the files that it was built from.
func (in inputs) trace(built manifest.Doc) manifest.Doc {
	sources := in.sourcesOf(built.Object)
	traced := built
	if len(sources) > 0 {
		traced.Position = sources[0].Position
	} else {
		traced.Position = in.generatorOf(built.Object)
	}
	start := traced.Position
	traced.Origin = func(line int) object.Position {
		if path := pathAt(built.Node(), line); line != built.Line || len(path) > 1 {
			return in.locate(built.Object, path, sources, start)
		}
		return start
	}
	return traced
}

// sourcesOf returns an object's manifest and patches. Prefixes and suffixes
// change names, so they are those with the longest name that lies within the built one.
func (in inputs) sourcesOf(built object.Object) []manifest.Doc {
	var sources []manifest.Doc
	for _, doc := range in.docs {
		name := doc.Object.Name()
		if doc.Object.Kind() != built.Kind() || !strings.Contains(built.Name(), name) {
			continue
		}
		switch {
		case len(sources) == 0 || len(name) > len(sources[0].Object.Name()):
			sources = []manifest.Doc{doc}
		case name == sources[0].Object.Name():
			sources = append(sources, doc)
		}
	}
	inNamespace := func(doc manifest.Doc) bool { return doc.Object.Namespace() == built.Namespace() }
	if slices.ContainsFunc(sources, inNamespace) {
		sources = slices.DeleteFunc(sources, func(doc manifest.Doc) bool { return doc.Object.Namespace() != "" && !inNamespace(doc) })
	}
	return sources
}

// generatorOf returns the entry that generates a ConfigMap or Secret.
// As with manifests, it is the longest name that lies within the built one.
func (in inputs) generatorOf(built object.Object) object.Position {
	position, longest := object.Position{File: in.kustomizations[0].name, Line: 1}, 0
	for _, k := range in.kustomizations {
		var lists map[string]yaml.Node
		if yaml.Unmarshal([]byte(k.text), &lists) != nil {
			continue
		}
		list := "configMapGenerator"
		if built.Kind() == "Secret" {
			list = "secretGenerator"
		}
		for _, item := range lists[list].Content {
			name, named := strings.CutPrefix(segmentOf(item, 0), "name=")
			if named && len(name) > longest && strings.Contains(built.Name(), name) {
				position, longest = object.Position{File: k.name, Line: item.Line}, len(name)
			}
		}
	}
	return position
}

func (in inputs) locate(built object.Object, path object.Path, sources []manifest.Doc, start object.Position) object.Position {
	value, _ := built.At(path)
	for _, source := range slices.Backward(sources) {
		if written, ok := source.Object.At(path); ok && object.Equal(written, value) {
			position, _ := source.Locate(path)
			return position
		}
	}
	// A label, annotation, namespace or inline patch in a kustomization.
	if position, ok := in.find(func(key, text string) bool { return key == path.Last() && text == scalarText(value) }); ok {
		return position
	}
	if len(sources) == 0 {
		return start
	}
	for _, source := range slices.Backward(sources) {
		if position, exact := source.Locate(path); exact {
			return position
		}
	}
	position, _ := sources[0].Locate(path)
	return position
}

func scalarText(value any) string {
	switch value.(type) {
	case map[string]any, []any:
		return "\n"
	}
	return fmt.Sprint(value)
}

// find returns the first "key: value" line of a kustomization that matches, or else the top kustomization.
func (in inputs) find(matches func(key, value string) bool) (object.Position, bool) {
	const padding = " \t\r\n\"'"
	for _, k := range in.kustomizations {
		for i, line := range strings.Split(k.text, "\n") {
			key, value, ok := strings.Cut(line, ": ")
			if ok && matches(strings.Trim(key, padding+"-"), strings.Trim(value, padding)) {
				return object.Position{File: k.name, Line: i + 1}, true
			}
		}
	}
	return object.Position{File: in.kustomizations[0].name, Line: 1}, false
}

// pathAt returns the path of the deepest field that starts on a line.
func pathAt(node *yaml.Node, line int) object.Path {
	switch node.Kind {
	case yaml.MappingNode:
		for i := len(node.Content) - 2; i >= 0; i -= 2 {
			if key := node.Content[i]; key.Line <= line {
				return append(object.Path{key.Value}, pathAt(node.Content[i+1], line)...)
			}
		}
	case yaml.SequenceNode:
		for i, item := range slices.Backward(node.Content) {
			if item.Line <= line {
				return append(object.Path{segmentOf(item, i)}, pathAt(item, line)...)
			}
		}
	}
	return nil
}

// segmentOf names a list item by its name if it has one, since patches reorder lists.
func segmentOf(item *yaml.Node, index int) string {
	for i := 0; item.Kind == yaml.MappingNode && i+1 < len(item.Content); i += 2 {
		if item.Content[i].Value == "name" {
			return "name=" + item.Content[i+1].Value
		}
	}
	return strconv.Itoa(index)
}
