package explore

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
)

// setting gives one key a value.
type setting struct {
	key   object.Path
	value any
}

// unset is the value of a setting that takes a key out of the user's own values.
type unset struct{}

// configuration is what an explored user does otherwise than the one on the command line. It is never changed in place.
type configuration struct {
	// settings are in the order of their keys, and none lies above another.
	settings []setting
	// releaseName is "" for the scenario's own.
	releaseName string
}

// with returns the configuration with more settings, which replace any that they overlap.
func (c configuration) with(more ...setting) configuration {
	c.settings = slices.Clone(c.settings)
	for _, s := range more {
		c.settings = append(slices.DeleteFunc(c.settings, func(known setting) bool { return overlap(known.key, s.key) }), s)
	}
	slices.SortFunc(c.settings, func(a, b setting) int { return slices.Compare(a.key, b.key) })
	return c
}

// over lays the configuration over a user's values. An empty one returns the very same map, which keys the chart's cache.
func (c configuration) over(values history.Values) history.Values {
	for _, s := range c.settings {
		if s.value == (unset{}) {
			values = history.Values(object.Object(values).Without(s.key...))
		} else {
			values = history.Values(object.Object(values).With(s.value, s.key...))
		}
	}
	return values
}

func (c configuration) id() string {
	id := c.releaseName
	for _, s := range c.settings {
		id += fmt.Sprintf("%q=%T%s", []string(s.key), s.value, finding.Text(s.value))
	}
	return id
}

func (c configuration) keys() []object.Path {
	keys := make([]object.Path, len(c.settings))
	for i, s := range c.settings {
		keys[i] = s.key
	}
	return keys
}

// leaves lists all under a key but the maps that have entries, in order. A list is one value, as it is to Helm.
func leaves(key object.Path, value any) (all []setting) {
	inner, _ := value.(map[string]any)
	if len(inner) == 0 && len(key) > 0 {
		return []setting{{key, value}}
	}
	for _, name := range slices.Sorted(maps.Keys(inner)) {
		all = append(all, leaves(key.Child(name), inner[name])...)
	}
	return all
}

func leavesOf(values history.Values) []setting { return leaves(nil, map[string]any(values)) }

// lookUp tells a null from a key that is not there.
func lookUp(values history.Values, key object.Path) (value any, found bool) {
	value, found = map[string]any(values), true
	for _, name := range key {
		parent, _ := value.(map[string]any)
		value, found = parent[name]
	}
	return value, found
}

func valueAt(values history.Values, key object.Path) any {
	value, _ := lookUp(values, key)
	return value
}

func has(values history.Values, key object.Path) bool {
	_, found := lookUp(values, key)
	return found
}

// overlap reports whether one key is the other or lies above it.
func overlap(a, b object.Path) bool { return a.HasPrefix(b...) || b.HasPrefix(a...) }

func overlapsAny(keys []object.Path, key object.Path) bool {
	return slices.ContainsFunc(keys, func(other object.Path) bool { return overlap(key, other) })
}

// keyID makes a key fit for a map.
func keyID(key object.Path) string { return strings.Join(key, "\x00") }

// isEmpty is the test that a template's if makes.
func isEmpty(value any) bool {
	switch v := value.(type) {
	case map[string]any:
		return len(v) == 0
	case []any:
		return len(v) == 0
	}
	return value == nil || value == false || value == "" || object.Equal(value, int64(0))
}

// shapeOf names a value's shape for a message; "" for a null, which has any.
func shapeOf(value any) string {
	switch value.(type) {
	case nil:
		return ""
	case map[string]any:
		return "a map"
	case []any:
		return "a list"
	}
	return "a single value"
}

// least returns settings that still pass the test, and of which none can go. It halves, so a long file takes few tests.
func least(settings []setting, passes func([]setting) bool) []setting {
	for size := max(len(settings)/2, 1); size > 0; size /= 2 {
		for end := len(settings); end > 0; end -= size {
			if rest := slices.Concat(settings[:max(end-size, 0)], settings[end:]); passes(rest) {
				settings = rest
			}
		}
	}
	return settings
}
