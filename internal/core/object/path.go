package object

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Path leads to a field. A segment is a map key or, at a list, an item's keys
// ("name=web", "port=53,protocol=TCP") or its decimal index.
type Path []string

// Child returns a longer path, leaving p as it is.
func (p Path) Child(segments ...string) Path { return slices.Concat(p, Path(segments)) }

// HasPrefix reports whether p starts with the segments.
func (p Path) HasPrefix(prefix ...string) bool {
	return len(p) >= len(prefix) && slices.Equal(p[:len(prefix)], Path(prefix))
}

// IsItem reports whether a segment names a list item by its keys.
func IsItem(segment string) bool { return strings.Contains(segment, "=") }

// Last returns the final segment, or "".
func (p Path) Last() string {
	if len(p) == 0 {
		return ""
	}
	return p[len(p)-1]
}

// String reads like spec.containers[name=web].image or metadata.labels["a.io/b"].
func (p Path) String() string {
	var b strings.Builder
	for i, segment := range p {
		_, err := strconv.Atoi(segment)
		switch {
		case err == nil || IsItem(segment):
			b.WriteString("[" + segment + "]")
		case segment == "" || strings.ContainsAny(segment, "./[]\" \n"):
			b.WriteString("[" + strconv.Quote(segment) + "]")
		case i > 0:
			b.WriteString("." + segment)
		default:
			b.WriteString(segment)
		}
	}
	return b.String()
}

// At returns the value at p. A null counts as absent.
func (o Object) At(p Path) (any, bool) {
	if o == nil {
		return nil, false
	}
	var v any = map[string]any(o)
	for _, segment := range p {
		switch node := v.(type) {
		case map[string]any:
			v = node[segment]
		case []any:
			i := FindItem(node, segment)
			if i < 0 {
				return nil, false
			}
			v = node[i]
		default:
			return nil, false
		}
	}
	return v, v != nil
}

// Has reports whether o has a value at p.
func (o Object) Has(p Path) bool {
	_, ok := o.At(p)
	return ok
}

// WithAt returns o with value at p, or without the field if value is nil.
// A keyed item that is not there is appended.
func (o Object) WithAt(p Path, value any) Object {
	out, _ := withAt(map[string]any(o), p, plain(value)).(map[string]any)
	return out
}

func withAt(node any, p Path, value any) any {
	if len(p) == 0 || node == nil && value == nil {
		return value
	}
	list, isList := node.([]any)
	if !isList && (node != nil || !IsItem(p[0])) {
		m, _ := node.(map[string]any)
		if child := withAt(m[p[0]], p[1:], value); child != nil {
			return plain(Object(m).With(child, p[0]))
		}
		return plain(Object(m).Without(p[0]))
	}
	list = slices.Clone(list)
	i := FindItem(list, p[0])
	switch {
	case i < 0 && value == nil:
		return list
	case i < 0:
		item := map[string]any{}
		for _, key := range itemKeys(p[0]) {
			item[key.name] = key.value
		}
		return append(list, withAt(item, p[1:], value))
	}
	list[i] = withAt(list[i], p[1:], value)
	if list[i] == nil {
		return slices.Delete(list, i, i+1)
	}
	return list
}

// FindItem returns the index of the list item that a segment names, or -1.
func FindItem(list []any, segment string) int {
	if i, err := strconv.Atoi(segment); err == nil {
		if i < 0 || i >= len(list) {
			return -1
		}
		return i
	}
	keys := itemKeys(segment)
	if len(keys) == 0 {
		return -1
	}
	return slices.IndexFunc(list, func(v any) bool {
		item, ok := v.(map[string]any)
		return ok && !slices.ContainsFunc(keys, func(key itemKey) bool { return keyText(item, key.name) != key.value })
	})
}

type itemKey struct{ name, value string }

func itemKeys(segment string) []itemKey {
	var keys []itemKey
	for part := range strings.SplitSeq(segment, ",") {
		if name, value, ok := strings.Cut(part, "="); ok {
			keys = append(keys, itemKey{name, value})
		} else if len(keys) > 0 {
			keys[len(keys)-1].value += "," + part
		}
	}
	return keys
}

// keyText lets a stored port's path find the manifest's port, which may leave
// out the only list key that Kubernetes defaults.
func keyText(item map[string]any, key string) string {
	switch v := item[key].(type) {
	case string:
		return v
	case nil:
		if key == "protocol" {
			return "TCP"
		}
		return ""
	default:
		return fmt.Sprint(v)
	}
}

// ItemSegment names a list item by its sorted keys.
func ItemSegment(item Object, keys []string) string {
	parts := make([]string, len(keys))
	for i, key := range keys {
		parts[i] = key + "=" + keyText(item, key)
	}
	return strings.Join(parts, ",")
}
