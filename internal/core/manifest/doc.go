package manifest

import (
	"strconv"

	"go.yaml.in/yaml/v4"

	"github.com/vestige-k8s/vestige/internal/core/object"
)

// Doc is one object and where it was written. A caller may replace Object with
// an edited copy, or build a Doc of its own, which then knows only its Position.
type Doc struct {
	Object object.Object
	// Position is where the object starts.
	object.Position
	// Origin, if set, says where a line of generated text, such as a rendered
	// template, came from. Locate applies it.
	Origin func(line int) object.Position
	// Source, if set, returns the document from which the field at a path was put into this one; nil for any other field.
	Source func(object.Path) *Doc

	written object.Object
	roots   *syntax
	index   int
	prefix  object.Path
}

// Locate returns the line that sets the field at path. If the document does not
// hold that field, it returns the line of the nearest parent, and false.
func (d Doc) Locate(path object.Path) (position object.Position, exact bool) {
	if d.Source != nil && d.Source(path) != nil {
		return d.Source(path).Locate(path)
	}
	position = d.Position
	if node := d.Node(); node != nil {
		position.Line, exact = lineOf(node, d.written, path)
	} else {
		_, exact = d.Object.At(path)
	}
	if d.Origin != nil {
		position = d.Origin(position.Line)
	}
	return position, exact
}

// Node returns the object's syntax tree, which must not be changed; nil if the
// Doc was not parsed from text.
func (d Doc) Node() *yaml.Node {
	if d.roots == nil {
		return nil
	}
	node := d.roots.at(d.index)
	for _, segment := range d.prefix {
		node = resolve(node)
		if node.Kind == yaml.SequenceNode {
			node = node.Content[object.FindItem(make([]any, len(node.Content)), segment)]
		} else {
			_, node = child(node, segment)
		}
	}
	return resolve(node)
}

// Part returns a Doc for an object embedded at path, such as a Deployment in an
// operator bundle. Its fields are located under that path.
func (d Doc) Part(path object.Path, part object.Object) Doc {
	if _, exact := d.written.At(path); exact {
		for i := range path {
			segment := path[i]
			if parent, _ := d.written.At(path[:i]); parent != nil {
				if list, ok := parent.([]any); ok {
					segment = strconv.Itoa(object.FindItem(list, segment))
				}
			}
			d.prefix = d.prefix.Child(segment)
		}
		v, _ := d.written.At(path)
		d.written, _ = v.(map[string]any)
		d.Line = d.Node().Line
	} else {
		d.roots = nil
	}
	d.Object = part
	return d
}

// lineOf walks the syntax tree and its value together, since only values can match item keys.
func lineOf(node *yaml.Node, root object.Object, path object.Path) (line int, exact bool) {
	line = node.Line
	var v any = map[string]any(root)
	for _, segment := range path {
		switch value := v.(type) {
		case map[string]any:
			key, next := child(node, segment)
			if key == nil {
				return line, false
			}
			line, node, v = key.Line, next, value[segment]
		case []any:
			i := object.FindItem(value, segment)
			if i < 0 {
				return line, false
			}
			node, v = resolve(node).Content[i], value[i]
			line = node.Line
		default:
			return line, false
		}
	}
	return line, true
}

// child finds the entry that gives a map key its value: the last, merges included.
func child(node *yaml.Node, name string) (key, value *yaml.Node) {
	node = resolve(node)
	if node.Kind != yaml.MappingNode {
		return nil, nil
	}
	for i := len(node.Content) - 2; i >= 0; i -= 2 {
		k, v := node.Content[i], node.Content[i+1]
		if !isMergeKey(k) {
			if text, err := keyText(k); err == nil && text == name {
				return k, v
			}
			continue
		}
		for _, merged := range mergedMaps(v) {
			key, value = child(merged, name)
			if key != nil {
				return key, value
			}
		}
	}
	return nil, nil
}

func resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}
