package gitops

import (
	"bytes"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/manifest"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/source/tree"
)

// SourceLine returns the line by which a revision takes another chart or folder than an earlier one; false if it takes the same.
// Where that is in this repository, inside is the line in it, if the caller has one.
func (r *Revision) SourceLine(before *Revision, inside *object.Position) (object.Position, bool) {
	for i, p := range r.parts {
		if before != nil && i < len(before.parts) && finding.Text([]any{p.From, p.Content}) == finding.Text([]any{before.parts[i].From, before.parts[i].Content}) {
			continue
		}
		if p.From.files == nil || p.From.Version != "" {
			return p.line, true
		}
		if line, ok := p.changedDependency(before, i); ok {
			return line, true
		}
		if inside != nil && inside.File != "Chart.yaml" && exists(p.From.files, path.Join(p.From.Path, inside.File)) {
			return object.Position{File: path.Join(p.From.Path, inside.File), Line: inside.Line}, true
		}
		return p.line, true
	}
	return r.parts[0].line, false
}

// changedDependency returns the line of a dependency's new version, for a chart in this repository that wraps another.
func (p *part) changedDependency(before *Revision, i int) (object.Position, bool) {
	if before == nil || i >= len(before.parts) || before.parts[i].From.files == nil {
		return object.Position{}, false
	}
	dependencies := func(from origin) []struct{ Version yaml.Node } {
		var metadata struct{ Dependencies []struct{ Version yaml.Node } }
		data, _ := tree.Tree{FS: from.files, Root: from.Path}.ReadFile("Chart.yaml")
		// The chart has been loaded, so this parses.
		_ = yaml.Unmarshal(manifest.UTF8(data), &metadata)
		return metadata.Dependencies
	}
	old := dependencies(before.parts[i].From)
	for j, d := range dependencies(p.From) {
		if j < len(old) && old[j].Version.Value != d.Version.Value {
			return object.Position{File: path.Join(p.From.Path, "Chart.yaml"), Line: d.Version.Line}, true
		}
	}
	return object.Position{}, false
}

// ChangedLine returns the line of the first setting that differs from an earlier revision's, or else of the declaration.
func (r *Revision) ChangedLine(before *Revision) object.Position {
	if before != nil {
		for _, d := range object.Diff(before.resource.Object, r.resource.Object, nil) {
			if !slices.Contains(d.Path, "values") && !slices.Contains(d.Path, "valuesObject") && d.Path.Last() != "interval" {
				return r.Line(d.Path...)
			}
		}
		old := before.parts[0].Defaults
		for i, l := range r.parts[0].Defaults {
			if l.line == nil || i >= len(old) {
				continue
			}
			if changes := object.Diff(object.Object(old[i].Values), object.Object(l.Values), nil); len(changes) > 0 {
				return l.line(changes[0].Path)
			}
		}
	}
	return r.Line()
}

// patchLine finds a field in the patches that do not bear the resource's name: a JSON patch, or one that has a target.
func (r *resource) patchLine(field object.Path) (object.Position, bool) {
	value, ok := r.Object.At(field)
	if !ok || !field.HasPrefix("spec") {
		return object.Position{}, false
	}
	pointer := "/" + strings.Join(field, "/")
	for _, name := range slices.Sorted(maps.Keys(r.files)) {
		f := r.files[name]
		if f == nil || !bytes.Contains(f.data, []byte(field.Last())) {
			continue
		}
		for _, doc := range f.declarations(name) {
			if set, _ := doc.Object.At(field); !strings.Contains(r.Object.Name(), doc.Object.Name()) && !isWhole(doc.Object) && object.Equal(set, value) {
				return doc.Locate(field)
			}
		}
		lines := strings.Split(string(f.data), "\n")
		for i, line := range lines {
			for j := i; j < min(i+2, len(lines)) && strings.Contains(line, pointer); j++ {
				if strings.Contains(lines[j], "value") && strings.Contains(lines[j], fmt.Sprint(value)) {
					return object.Position{File: name, Line: j + 1}, true
				}
			}
		}
	}
	return object.Position{}, false
}
