package gitops

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"
	"helm.sh/helm/v4/pkg/strvals"

	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/manifest"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/source/chart"
	"github.com/vestige-k8s/vestige/internal/source/tree"
)

// locator returns the line of a key of some values, or the nearest one.
type locator func(key object.Path) object.Position

// layer is values that lie over those before them. It has Values, a Set or a File.
type layer struct {
	Values history.Values `json:",omitempty"`
	// Set is an argument of --set, or of --set-string.
	Set      string `json:",omitempty"`
	AsString bool   `json:",omitempty"`
	// File has yet to be downloaded. With a Set, that is the key which takes the file's text.
	File     *origin `json:",omitempty"`
	Optional bool    `json:",omitempty"`
	// line is nil for what is not in the repository.
	line locator
}

// over returns values with the layer laid over them.
func (l layer) over(values history.Values) (history.Values, error) {
	if l.Set == "" {
		return values.Under(l.Values), nil
	}
	parse := strvals.ParseInto
	if l.AsString {
		parse = strvals.ParseIntoString
	}
	copied := object.Object(values).DeepCopy()
	if parse(l.Set, copied) != nil {
		// Helm's error quotes the value.
		key, _, _ := strings.Cut(l.Set, "=")
		return nil, history.Broken(errors.New("Helm cannot set " + key + " to the value that it is given"))
	}
	return history.Values(copied), nil
}

func escapeSet(text string) string {
	return strings.NewReplacer(`\`, `\\`, ",", `\,`, "[", `\[`, "]", `\]`, "{", `\{`, "}", `\}`).Replace(text)
}

// parseValues reads values whose text starts at a line.
func parseValues(start object.Position, text string) (history.Values, error) {
	values, err := chart.Values{Files: []string{start.File}, ReadFile: func(string) ([]byte, error) { return []byte(text), nil }}.Merge()
	if fault, ok := errors.AsType[*manifest.Error](err); ok {
		start.Line += max(fault.Line-1, 0)
	}
	if err != nil {
		// The parser may quote them, and they may be a Secret's.
		return nil, history.Broken(&manifest.Error{Position: start, Cause: "the values are not a YAML map that Helm can read"})
	}
	return values, nil
}

// read turns a layer with a File into one without. A file that is optional and absent makes an empty one.
func (l layer) read(t tree.Tree, name string) (layer, error) {
	data, err := t.ReadFile(name)
	switch absent := errors.Is(err, fs.ErrNotExist); {
	case absent && l.Optional:
		return layer{}, nil
	case absent:
		return l, history.Broken(err)
	case err != nil:
		return l, err
	}
	return l.with(name, string(manifest.UTF8(data)))
}

func (l layer) with(name, text string) (layer, error) {
	if l.Set != "" {
		return layer{Set: l.Set + "=" + escapeSet(text), AsString: true}, nil
	}
	values, err := parseValues(object.Position{File: name, Line: 1}, text)
	return layer{Values: values}, err
}

// addFile adds a layer from a file. One in this repository is read at once, so that a change to it shows.
func (s *snapshot) addFile(r *Revision, p *part, from origin, l layer) error {
	if from.files == nil {
		l.File = &from
		p.Layers = append(p.Layers, l)
		return nil
	}
	t := tree.Tree{FS: notingFS{from.files, r.reads}}
	data, _ := t.ReadFile(from.Path)
	text := string(manifest.UTF8(data))
	if strings.Contains(text, sopsMark) {
		r.addGap("the values in "+from.Path, whyEncrypted, text)
		return nil
	}
	l, err := l.read(t, from.Path)
	l.line = linesOf(object.Position{File: from.Path, Line: 1}, text)
	p.Layers = append(p.Layers, l)
	return err
}

// under locates the values that lie at a field of a resource.
func (r *resource) under(field ...string) locator {
	return func(key object.Path) object.Position { return r.line(object.Path(field).Child(key...)) }
}

// inText locates the values that a field holds as text, which starts on the line after its key.
func (r *resource) inText(text string, field ...string) locator {
	return func(key object.Path) object.Position {
		start := r.line(field)
		if !strings.Contains(text, "\n") {
			return start
		}
		start.Line++
		return linesOf(start, text)(key)
	}
}

// linesIn locates the values under one key of a ConfigMap or Secret: in a generator's file, if they came from one.
func (s *snapshot) linesIn(holder *resource, key, text string) locator {
	for _, name := range slices.Sorted(maps.Keys(holder.reads)) {
		if f := s.file(name); f != nil && string(f.data) == text {
			return linesOf(object.Position{File: name, Line: 1}, text)
		}
	}
	if holder.Object.Get("stringData", key) != nil {
		return holder.inText(text, "stringData", key)
	}
	if holder.Object.Kind() == "Secret" {
		text = ""
	}
	return holder.inText(text, "data", key)
}

func linesOf(start object.Position, text string) locator {
	return func(key object.Path) object.Position {
		var root yaml.Node
		if len(key) == 0 || yaml.Unmarshal([]byte(text), &root) != nil || len(root.Content) == 0 {
			return start
		}
		line, node := 1, root.Content[0]
		for _, name := range key {
			i := 0
			for i+1 < len(node.Content) && node.Content[i].Value != name {
				i += 2
			}
			if node.Kind != yaml.MappingNode || i+1 >= len(node.Content) {
				break
			}
			line, node = node.Content[i].Line, node.Content[i+1]
		}
		return object.Position{File: start.File, Line: start.Line + line - 1}
	}
}

// ValueLine returns the line that gives a key of the chart's values its value. For one that is not set, it is where the nearest key above it is.
func (r *Revision) ValueLine(key object.Path) object.Position {
	for n := len(key); n >= 0; n-- {
		for _, l := range slices.Backward(r.parts[0].Layers) {
			if own, _ := l.over(history.Values{}); l.line != nil && len(own) > 0 && object.Object(own).Has(key[:n]) {
				return l.line(key)
			}
		}
	}
	return r.Line("spec")
}

// AllValues returns the values of each chart that a loaded revision deploys.
func (r *Revision) AllValues() (all []history.Values) {
	for _, p := range r.Release.Template.(*deployment).parts {
		all = append(all, p.values, p.defaults)
	}
	return all
}

func textsIn(tree any) (texts []string) {
	switch tree := tree.(type) {
	case string:
		return []string{tree}
	case int64, json.Number:
		return []string{fmt.Sprint(tree)}
	case float64:
		// A template prints a large one in either way.
		return []string{fmt.Sprint(tree), strconv.FormatFloat(tree, 'f', -1, 64)}
	case []any:
		for _, item := range tree {
			texts = append(texts, textsIn(item)...)
		}
	case map[string]any:
		for _, child := range tree {
			texts = append(texts, textsIn(child)...)
		}
	}
	return texts
}
