package config

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"go.yaml.in/yaml/v4"

	"github.com/vestige-k8s/vestige/internal/core/manifest"
	"github.com/vestige-k8s/vestige/internal/core/object"
)

func fault(at *yaml.Node, format string, args ...any) error {
	return &manifest.Error{Position: object.Position{Line: at.Line}, Cause: fmt.Sprintf(format, args...)}
}

func resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func isNull(node *yaml.Node) bool { return node.ShortTag() == "!!null" }

func eachEntry(node *yaml.Node, what string, visit func(key, value *yaml.Node) error) error {
	node = resolve(node)
	if node.Kind != yaml.MappingNode {
		return fault(node, "%s must be a map of keys and values", what)
	}
	lines := map[string]int{}
	for pair := range slices.Chunk(node.Content, 2) {
		key := pair[0]
		if line, seen := lines[key.Value]; seen {
			return fault(key, "%s is already set on line %d", key.Value, line)
		}
		lines[key.Value] = key.Line
		if err := visit(key, resolve(pair[1])); err != nil {
			return err
		}
	}
	return nil
}

// texts reads a value or a list of values as they are written, so that 4.10 does not become 4.1.
func texts(key string, node *yaml.Node) ([]string, error) {
	items := node.Content
	if node.Kind != yaml.SequenceNode && !isNull(node) {
		items = []*yaml.Node{node}
	}
	var values []string
	for _, item := range items {
		item = resolve(item)
		if item.Kind != yaml.ScalarNode || isNull(item) {
			return nil, fault(item, "%s takes a value or a list of values, each as on the command line", key)
		}
		values = append(values, item.Value)
	}
	return values, nil
}

func unknownKey(key *yaml.Node, known []string, advice string) error {
	// cobra has the edit distance, though only for commands.
	keys := cobra.Command{SuggestionsMinimumDistance: 2}
	for _, name := range slices.Sorted(slices.Values(known)) {
		keys.AddCommand(&cobra.Command{Use: name, Run: func(*cobra.Command, []string) {}})
	}
	if near := keys.SuggestionsFor(key.Value); len(near) > 0 && key.Value != "" {
		advice = "did you mean " + strings.Join(near, " or ") + "?"
	}
	return fault(key, "unknown key %q; %s", key.Value, advice)
}
