package manifest

import (
	"bytes"
	"errors"
	"io"

	v3 "go.yaml.in/yaml/v3"
	"go.yaml.in/yaml/v4"
)

// lenientNodes parses with the scanner that kubectl has. Neither parser would do alone: v4 refuses
// text that kubectl takes, such as [-f, -] and 'a'#b, and v3 gives many errors no line or the wrong one.
func lenientNodes(data []byte) (roots []*yaml.Node, ok bool) {
	decoder := v3.NewDecoder(bytes.NewReader(data))
	upgraded := map[*v3.Node]*yaml.Node{}
	for {
		var document v3.Node
		if err := decoder.Decode(&document); err != nil {
			return roots, errors.Is(err, io.EOF)
		}
		roots = append(roots, upgrade(&document, upgraded).Content...)
	}
}

func upgrade(old *v3.Node, upgraded map[*v3.Node]*yaml.Node) *yaml.Node {
	if old == nil || upgraded[old] != nil {
		return upgraded[old]
	}
	node := &yaml.Node{
		Kind: yaml.Kind(old.Kind), Style: yaml.Style(old.Style), Tag: old.Tag, Value: old.Value, Anchor: old.Anchor,
		Line: old.Line, Column: old.Column,
	}
	upgraded[old] = node
	node.Alias = upgrade(old.Alias, upgraded)
	for _, child := range old.Content {
		node.Content = append(node.Content, upgrade(child, upgraded))
	}
	return node
}
