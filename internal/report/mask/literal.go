package mask

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/object"
)

// isLiteral reports whether the leaf at a path without list items is an env value, an argument or
// ConfigMap data. It goes by the last keys, so that it finds them in custom resources too.
func isLiteral(id object.ID, path object.Path) bool {
	if path.HasPrefix("data") || path.HasPrefix("binaryData") {
		return true
	}
	if len(path) < 2 || id.IsCRD() {
		return false
	}
	switch parent, key := path[len(path)-2], path.Last(); {
	case isNamed(parent, "env", "envs", "envVars", "httpHeaders"):
		return key != "name"
	case isNamed(parent, "labels", "annotations", "selector"):
		return false
	default:
		return isNamed(key, "args", "command")
	}
}

// isNamed also takes a name as the last word of a key, as in extraArgs.
func isNamed(key string, names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		at := len(key) - len(name)
		return key == name || at > 0 && key[at] == name[0]-'a'+'A' && key[at+1:] == name[1:]
	})
}

// withoutItems leaves the map keys of a path.
func withoutItems(path object.Path) object.Path {
	return slices.DeleteFunc(slices.Clone(path), func(segment string) bool {
		_, err := strconv.Atoi(segment)
		return err == nil || object.IsItem(segment)
	})
}

// mapLeaves returns a tree with change applied to each leaf, and shares what stays the same. The path is only lent.
func mapLeaves(tree any, path object.Path, change func(object.Path, any) any) (result any, changed bool) {
	switch tree := tree.(type) {
	case object.Object:
		return mapLeaves(map[string]any(tree), path, change)
	case map[string]any:
		out := tree
		for key, child := range tree {
			if next, differs := mapLeaves(child, append(path, key), change); differs {
				if !changed {
					out, changed = maps.Clone(tree), true
				}
				out[key] = next
			}
		}
		return out, changed
	case []string:
		list := make([]any, len(tree))
		for i, item := range tree {
			list[i] = item
		}
		return mapLeaves(list, path, change)
	case []any:
		out := tree
		for i, item := range tree {
			if next, differs := mapLeaves(item, path, change); differs {
				if !changed {
					out, changed = slices.Clone(tree), true
				}
				out[i] = next
			}
		}
		return out, changed
	}
	result = change(path, tree)
	text, isText := result.(string)
	return result, isText && tree != any(text)
}

// fields says what becomes of the leaves of objects.
type fields struct {
	// hide is asked about each literal.
	hide func(literal string) bool
	// other, if set, is told of every other leaf.
	other func(text string)
}

// mask returns the value at a path of an object with its literals hidden.
func (f fields) mask(id object.ID, path object.Path, value any) (result any, changed bool) {
	return mapLeaves(value, withoutItems(path), func(path object.Path, leaf any) any {
		text, ok := textOf(leaf)
		switch {
		case !ok:
		case object.IsSecretValue(id, path):
			return Hidden
		case isLiteral(id, path):
			if f.hide(text) {
				return Hidden
			}
		case len(path) > 1 && path[len(path)-2] == "annotations" && strings.HasPrefix(text, "{"):
			return f.annotation(id, path, text)
		case f.other != nil:
			f.other(text)
		}
		return leaf
	})
}

// annotation looks into JSON, as kubectl and other tools keep a whole manifest in an annotation.
func (f fields) annotation(id object.ID, path object.Path, text string) string {
	var manifest map[string]any
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(&manifest); err != nil && path.Last() == object.LastApplied && f.hide(text) {
		return Hidden
	}
	if masked, changed := f.mask(id, nil, manifest); changed {
		return finding.Text(masked)
	}
	return text
}

func literalsOf(objects []object.Object) set {
	found := set{}
	collect := fields{hide: func(literal string) bool {
		found[literal] = true
		return false
	}}
	for _, o := range objects {
		collect.mask(o.ID(), nil, o)
	}
	return found
}
