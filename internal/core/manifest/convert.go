package manifest

import (
	"encoding/base64"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/vestige-k8s/vestige/internal/core/object"
)

// Value converts one document to JSON values as Kubernetes would, with a
// warning for each duplicate key. Errors and warnings lack the file's name.
func Value(root *yaml.Node) (any, []Error, error) {
	var c converter
	v, err := c.value(root, 0)
	return v, c.warnings, err
}

// converter follows sigs.k8s.io/yaml, which is YAML 1.1 and then JSON. That
// library cannot be used itself because it reports no positions.
type converter struct {
	pool         *object.Pool
	warnings     []Error
	aliasDepth   int
	aliasedNodes int
}

func (c *converter) value(node *yaml.Node, depth int) (any, error) {
	if depth > MaxDepth {
		return nil, TooDeep(node.Line)
	}
	if c.aliasDepth > 0 {
		if c.aliasedNodes++; c.aliasedNodes > MaxAliasNodes {
			return nil, limitAt(node.Line, "aliases expand to more than the limit of 1,000,000 nodes")
		}
	}
	switch node.Kind {
	case yaml.AliasNode:
		c.aliasDepth++
		defer func() { c.aliasDepth-- }()
		return c.value(node.Alias, depth)
	case yaml.MappingNode:
		return c.mapping(node, depth)
	case yaml.SequenceNode:
		list := make([]any, len(node.Content))
		for i, item := range node.Content {
			var err error
			if list[i], err = c.value(item, depth+1); err != nil {
				return nil, err
			}
		}
		return c.pool.List(list), nil
	}
	return scalar(node)
}

func (c *converter) mapping(node *yaml.Node, depth int) (map[string]any, error) {
	m := make(map[string]any, len(node.Content)/2)
	var merged map[string]any
	for i := 0; i+1 < len(node.Content); i += 2 {
		keyNode, valueNode := node.Content[i], node.Content[i+1]
		if isMergeKey(keyNode) {
			var err error
			if merged, err = c.merge(valueNode, depth); err != nil {
				return nil, err
			}
			// Unlike in the YAML standard, a merge overrides the keys above it.
			maps.Copy(m, merged)
			continue
		}
		key, err := keyText(keyNode)
		if err != nil {
			return nil, err
		}
		if _, repeated := m[key]; repeated && c.aliasDepth == 0 {
			if _, overrides := merged[key]; !overrides {
				c.warnings = append(c.warnings, *errorAt(keyNode.Line, "duplicate key %q; the last one wins", key))
			}
		}
		if m[key], err = c.value(valueNode, depth+1); err != nil {
			return nil, err
		}
	}
	return c.pool.Map(m), nil
}

func (c *converter) merge(node *yaml.Node, depth int) (map[string]any, error) {
	merged := map[string]any{}
	for _, source := range slices.Backward(mergedMaps(node)) {
		v, err := c.value(source, depth+1)
		if err != nil {
			return nil, err
		}
		m, ok := v.(map[string]any)
		if !ok {
			return nil, errorAt(source.Line, "a merge key (<<) needs a map or a list of maps")
		}
		maps.Copy(merged, m)
	}
	return merged, nil
}

func isMergeKey(node *yaml.Node) bool {
	return node.Kind == yaml.ScalarNode && node.Value == "<<" && (node.Style == 0 || node.Tag == "!!merge")
}

// mergedMaps lists what a merge key merges; the first wins.
func mergedMaps(node *yaml.Node) []*yaml.Node {
	if node.Kind == yaml.SequenceNode {
		return node.Content
	}
	return []*yaml.Node{node}
}

func keyText(node *yaml.Node) (string, error) {
	if resolve(node).Kind != yaml.ScalarNode {
		return "", errorAt(node.Line, "a map or list is used as a key; if this is a {{ template }}, render it first or put it in quotes")
	}
	v, err := scalar(resolve(node))
	switch v := v.(type) {
	case string:
		return v, nil
	case bool:
		return strconv.FormatBool(v), nil
	case int64:
		return strconv.FormatInt(v, 10), nil
	case float64:
		return strconv.FormatFloat(v, 'g', -1, 32), nil
	}
	if err == nil {
		err = errorAt(node.Line, "a key is null; put it in quotes")
	}
	return "", err
}

func scalar(node *yaml.Node) (any, error) {
	text := node.Value
	if node.Style&yaml.TaggedStyle != 0 {
		switch node.Tag {
		case "!!binary":
			decoded, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(text), ""))
			if err != nil {
				return nil, errorAt(node.Line, "the !!binary value is not base64")
			}
			return string(decoded), nil
		case "!!int", "!!float", "!!bool", "!!null":
		default:
			return text, nil
		}
	} else if node.Style != 0 {
		return text, nil
	}
	switch text {
	case "", "~", "null", "Null", "NULL":
		return nil, nil
	case "y", "Y", "yes", "Yes", "YES", "on", "On", "ON", "true", "True", "TRUE":
		return true, nil
	case "n", "N", "no", "No", "NO", "off", "Off", "OFF", "false", "False", "FALSE":
		return false, nil
	case ".nan", ".NaN", ".NAN", ".inf", ".Inf", ".INF", "+.inf", "+.Inf", "+.INF", "-.inf", "-.Inf", "-.INF":
		return nil, errorAt(node.Line, "%s is not a number that JSON can hold; put it in quotes", text)
	}
	if n, ok := number(text); ok {
		return n, nil
	}
	return text, nil
}

func number(text string) (any, bool) {
	if !strings.Contains("+-.0123456789", text[:1]) {
		return nil, false
	}
	if text[0] != '.' {
		text = strings.ReplaceAll(text, "_", "")
	}
	if i, err := strconv.ParseInt(text, 0, 64); err == nil {
		return i, true
	}
	if u, err := strconv.ParseUint(text, 0, 64); err == nil {
		return float64(u), true
	}
	if strings.Trim(text, "+-._0123456789eE") != "" {
		return nil, false
	}
	f, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return nil, false
	}
	// JSON has one number type, so 1.0 reaches the server as 1.
	if f == math.Trunc(f) && math.Abs(f) < math.MaxInt64 {
		return int64(f), true
	}
	return f, true
}
