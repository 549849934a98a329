package chart

import (
	"bytes"
	"cmp"
	"encoding/json"
	"path"
	"slices"
	"strings"
	"sync"

	"go.yaml.in/yaml/v4"
	"helm.sh/helm/v4/pkg/chart/common"
	helmchart "helm.sh/helm/v4/pkg/chart/v2"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/manifest"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/source/tree"
)

// Inputs implements history.Configurable.
func (c *Chart) Inputs() *history.Inputs {
	in := inputs{paths: c.paths}
	defaults := in.add(c.root, nil, nil)
	for _, name := range c.placeholders {
		in.texts = append(in.texts, history.Text{File: name, Name: name})
	}
	return &history.Inputs{Defaults: defaults, Texts: in.texts, Tests: c.Tests(), Schema: in.schemaAt, Mentions: c.mentions, Line: c.valuesLines()}
}

func (c *Chart) mentions(word string) (found bool) {
	walk(c.root, func(sub *helmchart.Chart) {
		found = found || slices.ContainsFunc(sub.Raw, func(f *common.File) bool {
			return !strings.HasPrefix(f.Name, "templates/") && bytes.Contains(f.Data, []byte(word))
		})
	})
	return found
}

// inputs gathers what a chart and its dependencies take.
type inputs struct {
	paths   map[*common.File]string
	texts   []history.Text
	schemas []scopedSchema
}

type scopedSchema struct {
	scope object.Path
	root  object.Object
}

// add notes a chart's files, and returns its defaults with those of its dependencies.
func (in *inputs) add(c *helmchart.Chart, scope object.Path, conditions []object.Path) history.Values {
	text := func(file, name string, data []byte) {
		in.texts = append(in.texts, history.Text{File: file, Name: name, Data: data, Scope: scope, Conditions: conditions})
	}
	for _, f := range slices.Concat(c.Templates, c.Files) {
		if !isCIValues(f.Name) && path.Base(f.Name) != "NOTES.txt" && (path.Dir(f.Name) != "." || !isAboutChart(f.Name)) {
			text(in.paths[f], c.Name()+"/"+f.Name, f.Data)
		}
	}
	text(metadataFile, c.Name()+"/"+metadataFile, []byte(finding.Text(c.Metadata.Dependencies)))
	var schema object.Object
	if json.Unmarshal(c.Schema, &schema) == nil {
		in.schemas = append(in.schemas, scopedSchema{scope, schema})
		text(schemaFile, c.Name()+"/"+schemaFile, c.Schema)
	}
	defaults := history.Values(c.Values)
	for _, d := range dependenciesOf(c) {
		if strings.EqualFold(d.chart.Metadata.Type, "library") {
			// Its templates run with their caller's values.
			in.add(d.chart, scope, conditions)
			continue
		}
		name, switches := cmp.Or(d.Alias, d.Name), slices.Clone(conditions)
		if first, _, _ := strings.Cut(strings.TrimSpace(d.Condition), ","); first != "" {
			switches = append(switches, scope.Child(strings.Split(first, ".")...))
		}
		for _, tag := range d.Tags {
			switches = append(switches, object.Path{"tags", tag})
		}
		own := object.Object(in.add(d.chart, scope.Child(name), switches))
		below := history.Values{name: map[string]any(own.Without(common.GlobalKey))}
		if global := own.Map(common.GlobalKey); len(global) > 0 {
			below[common.GlobalKey] = map[string]any(global)
		}
		defaults = below.Under(defaults)
	}
	return defaults
}

func isAboutChart(name string) bool { return tree.IsDocument(name) || strings.HasPrefix(name, ".") }

type dependency struct {
	*helmchart.Dependency
	chart *helmchart.Chart
}

// dependenciesOf lists a chart once for each alias, and also those that only lie in charts/.
func dependenciesOf(c *helmchart.Chart) (all []dependency) {
	for _, sub := range c.Dependencies() {
		listed := len(all)
		for _, d := range c.Metadata.Dependencies {
			if d.Name == sub.Name() && (d.Version == "" || chartutil.IsCompatibleRange(d.Version, sub.Metadata.Version)) {
				all = append(all, dependency{d, sub})
			}
		}
		if len(all) == listed {
			all = append(all, dependency{&helmchart.Dependency{Name: sub.Name()}, sub})
		}
	}
	return all
}

func (in *inputs) schemaAt(key object.Path) object.Object {
	for _, s := range in.schemas {
		if !key.HasPrefix(s.scope...) {
			continue
		}
		node := s.resolve(s.root)
		for _, name := range key[len(s.scope):] {
			node = s.resolve(node.Map("properties", name))
		}
		if node != nil {
			return node
		}
	}
	return nil
}

func (s scopedSchema) resolve(node object.Object) object.Object {
	if pointer, ok := strings.CutPrefix(node.Text("$ref"), "#/"); ok {
		return s.root.Map(strings.Split(pointer, "/")...)
	}
	return node
}

func (c *Chart) valuesLines() func(object.Path) *object.Position {
	const name = "values.yaml"
	documents := sync.OnceValue(func() []*yaml.Node {
		i := slices.IndexFunc(c.root.Raw, func(f *common.File) bool { return f.Name == name })
		if i < 0 {
			return nil
		}
		// Helm has read the file already.
		roots, _ := manifest.Documents(name, c.root.Raw[i].Data)
		return roots
	})
	return func(key object.Path) *object.Position {
		if len(documents()) == 0 {
			return nil
		}
		node, line := documents()[0], 1
		for _, segment := range key {
			var below yaml.Node
			for i := 0; node.Kind == yaml.MappingNode && i+1 < len(node.Content); i += 2 {
				if node.Content[i].Value == segment {
					below, line = *node.Content[i+1], node.Content[i].Line
				}
			}
			node = &below
		}
		return &object.Position{File: name, Line: line}
	}
}
