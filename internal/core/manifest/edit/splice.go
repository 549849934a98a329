package edit

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/object"
)

// splice is new text for a range of the old.
type splice struct {
	start, end int
	text       string
	// path is the field that it writes whole.
	path object.Path
	adds bool
}

// compare orders splices by their place. At one place, a value ends before the map around it gains an entry.
func (a splice) compare(b splice) int {
	depth := func(s splice) int {
		if s.adds {
			return 2 * len(s.path)
		}
		return 2*len(s.path) + 1
	}
	return cmp.Or(cmp.Compare(a.start, b.start), cmp.Compare(depth(b), depth(a)))
}

// apply returns the text with all the splices made.
func (s source) apply(splices []splice) []byte {
	slices.SortStableFunc(splices, splice.compare)
	var text []byte
	done := 0
	for _, next := range splices {
		text = append(append(text, s.text[done:max(done, next.start)]...), next.text...)
		done = max(done, next.start, next.end)
	}
	return append(text, s.text[done:]...)
}

// splicer finds the changes to one object's text, in the file's own style.
type splicer struct {
	source
	root *yaml.Node
	// step is how far the file indents a nested map.
	step int
}

func newSplicer(src source, root *yaml.Node) *splicer {
	s := &splicer{source: src, root: root, step: 2}
	if key, metadata := entry(root, "metadata"); key != nil && isBlock(metadata) {
		s.step = max(2, metadata.Content[0].Column-key.Column)
	}
	return s
}

// entry returns a map's own last entry of that name; merged entries are overridden, not edited.
func entry(node *yaml.Node, name string) (key, value *yaml.Node) {
	for i := len(node.Content) - 2; i >= 0; i -= 2 {
		if node.Content[i].Value == name {
			return node.Content[i], node.Content[i+1]
		}
	}
	return nil, nil
}

func isBlock(node *yaml.Node) bool { return len(node.Content) > 0 && node.Style&yaml.FlowStyle == 0 }

// setAll returns the splices that write what want holds at the paths.
func (s *splicer) setAll(have, want object.Object, paths []object.Path) ([]splice, error) {
	var all []splice
	written := map[string]bool{}
	for _, path := range paths {
		next, err := s.set(have, want, path)
		if err != nil {
			return nil, fmt.Errorf("cannot write %s: %w", path, err)
		}
		if !written[next.path.String()] {
			all, written[next.path.String()] = append(all, next), true
		}
	}
	return slices.DeleteFunc(all, func(inner splice) bool {
		for n := 1; n < len(inner.path); n++ {
			if written[inner.path[:n].String()] {
				return true
			}
		}
		return false
	}), nil
}

// set follows path as far as the text goes, and there writes what want holds.
func (s *splicer) set(have, want object.Object, path object.Path) (splice, error) {
	node := s.root
	for i := 0; ; i++ {
		value, _ := want.At(path[:i+1])
		var key, child *yaml.Node
		if node.Kind == yaml.MappingNode {
			key, child = entry(node, path[i])
			if child == nil {
				return s.add(path[:i+1], node, map[string]any{path[i]: value})
			}
		} else {
			current, _ := have.At(path[:i])
			list, _ := current.([]any)
			index := object.FindItem(list, path[i])
			if index < 0 {
				return s.add(path[:i+1], node, []any{value})
			}
			child = node.Content[index]
		}
		if i == len(path)-1 || len(child.Content) == 0 {
			return s.replace(path[:i+1], node, key, child, value)
		}
		node = child
	}
}

// add appends the one entry or item of addition to a collection that is not empty.
func (s *splicer) add(path object.Path, node *yaml.Node, addition any) (splice, error) {
	first, end := node.Content[0], s.end(node.Content[len(node.Content)-1])
	if !isBlock(node) {
		separator := ", "
		if first.Line > node.Line {
			separator = "," + s.newline + s.indentOf(s.start(first))
		}
		text, err := s.inside(addition)
		return splice{end, end, separator + text, path, true}, err
	}
	lines, err := s.render(addition)
	margin := strings.Repeat(" ", first.Column-1)
	if node.Kind == yaml.SequenceNode {
		margin = s.indentOf(s.start(first))
	}
	end = s.lineEnd(end)
	return splice{end, end, s.below(margin, lines), path, true}, err
}

// replace writes value in the place of old, the value of key or an item of parent.
func (s *splicer) replace(path object.Path, parent, key, old *yaml.Node, value any) (splice, error) {
	start, end := s.start(old), s.end(old)
	if !isBlock(parent) || key == nil {
		text, err := s.inside([]any{value})
		return splice{start, end, text, path, false}, err
	}
	lines, err := s.render(map[string]any{"k": value})
	if err != nil {
		return splice{}, err
	}
	inline, rest := strings.TrimPrefix(lines[0], "k:"), s.below(strings.Repeat(" ", key.Column-1), lines[1:])
	// A comment after the old value stays on the key's line.
	lineEnd := s.lineEnd(end)
	return splice{s.after(s.end(key), ":"), lineEnd, inline + string(s.text[end:lineEnd]) + rest, path, false}, nil
}

// inside writes a map or list in flow style, without its brackets. A document in JSON gets JSON.
func (s *splicer) inside(collection any) (string, error) {
	text := finding.Text(collection)
	if isBlock(s.root) || s.root.Content[0].Style&yaml.DoubleQuotedStyle == 0 {
		var node yaml.Node
		if err := node.Encode(collection); err != nil {
			return "", err
		}
		node.Style = yaml.FlowStyle
		flow, err := block(&node, s.step)
		if err != nil {
			return "", err
		}
		text = strings.TrimSpace(string(flow))
	}
	return text[1 : len(text)-1], nil
}

func (s *splicer) render(value any) ([]string, error) {
	text, err := block(value, s.step)
	return strings.Split(strings.TrimSuffix(string(text), "\n"), "\n"), err
}

func (s *splicer) below(margin string, lines []string) string {
	var b strings.Builder
	for _, line := range lines {
		b.WriteString(s.newline + margin + line)
	}
	return b.String()
}

// block writes a value as YAML in block style.
func block(value any, indent int) ([]byte, error) {
	var b bytes.Buffer
	encoder := yaml.NewEncoder(&b)
	encoder.SetIndent(min(indent, 8))
	if err := encoder.Encode(value); err != nil {
		return nil, err
	}
	err := encoder.Close()
	return b.Bytes(), err
}
