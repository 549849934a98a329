// Package object holds Kubernetes objects as plain JSON trees: their identity,
// paths into them, sets of them, and the difference between two.
package object

import (
	"maps"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Object is a JSON tree of map[string]any, []any, string, bool, int64, float64
// and nil. Releases, states and goroutines share subtrees, so an Object is never
// changed in place: use With, Without or DeepCopy. A nil Object does not exist.
type Object map[string]any

// Get returns the value under the map keys, or nil.
func (o Object) Get(keys ...string) any {
	var v any = map[string]any(o)
	for _, key := range keys {
		m, _ := v.(map[string]any)
		v = m[key]
	}
	return v
}

// Text returns the string under the keys, or "".
func (o Object) Text(keys ...string) string {
	s, _ := o.Get(keys...).(string)
	return s
}

// Map returns the map under the keys, or nil.
func (o Object) Map(keys ...string) Object {
	m, _ := o.Get(keys...).(map[string]any)
	return m
}

// List returns the list under the keys, or nil.
func (o Object) List(keys ...string) []any {
	l, _ := o.Get(keys...).([]any)
	return l
}

// Items returns the maps in the list under the keys.
func (o Object) Items(keys ...string) []Object {
	var items []Object
	for _, v := range o.List(keys...) {
		if m, ok := v.(map[string]any); ok {
			items = append(items, m)
		}
	}
	return items
}

// TextMap returns the string entries of the map under the keys.
func (o Object) TextMap(keys ...string) map[string]string {
	m := o.Map(keys...)
	out := make(map[string]string, len(m))
	for key, v := range m {
		if s, ok := v.(string); ok {
			out[key] = s
		}
	}
	return out
}

// APIVersion returns the apiVersion as written.
func (o Object) APIVersion() string { return o.Text("apiVersion") }

// Kind returns the kind.
func (o Object) Kind() string { return o.Text("kind") }

// Name returns metadata.name.
func (o Object) Name() string { return o.Text("metadata", "name") }

// Namespace returns metadata.namespace.
func (o Object) Namespace() string { return o.Text("metadata", "namespace") }

// Label returns one label's value, or "".
func (o Object) Label(key string) string { return o.Text("metadata", "labels", key) }

// Annotation returns one annotation's value, or "".
func (o Object) Annotation(key string) string { return o.Text("metadata", "annotations", key) }

// Condition returns the status condition of that type, or nil.
func (o Object) Condition(conditionType string) Object {
	for _, c := range o.Items("status", "conditions") {
		if c["type"] == conditionType {
			return c
		}
	}
	return nil
}

// HoldsData reports whether deleting o destroys users' data, by its kind or by its own settings.
func (o Object) HoldsData() bool {
	return o.ID().HoldsData() ||
		o.ID().Is("apps", "StatefulSet") && o.Text("spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted") == "Delete"
}

// GVK returns the group, version and kind as written.
func (o Object) GVK() schema.GroupVersionKind {
	return schema.FromAPIVersionAndKind(o.APIVersion(), o.Kind())
}

// With returns o with value under the keys. Only the maps on the way are copied.
func (o Object) With(value any, keys ...string) Object {
	out := make(Object, len(o)+1)
	maps.Copy(out, o)
	if len(keys) > 1 {
		value = o.Map(keys[0]).With(value, keys[1:]...)
	}
	out[keys[0]] = plain(value)
	return out
}

// Without returns o without the value under the keys; o itself if it has none.
func (o Object) Without(keys ...string) Object {
	last := len(keys) - 1
	parent := o.Map(keys[:last]...)
	if _, ok := parent[keys[last]]; !ok {
		return o
	}
	parent = maps.Clone(parent)
	delete(parent, keys[last])
	if last == 0 {
		return parent
	}
	return o.With(parent, keys[:last]...)
}

// Overlaid returns o with the fields of top. Maps that both have are merged, and all else is replaced.
func (o Object) Overlaid(top Object) Object {
	for key, value := range top {
		if inner := top.Map(key); inner != nil && o.Map(key) != nil {
			value = o.Map(key).Overlaid(inner)
		}
		o = o.With(value, key)
	}
	return o
}

// DeepCopy returns a copy that may be changed in place.
func (o Object) DeepCopy() Object {
	if o == nil {
		return nil
	}
	return runtime.DeepCopyJSON(o)
}

// plain keeps the Object type out of trees, where type switches expect maps.
func plain(v any) any {
	if o, ok := v.(Object); ok {
		return map[string]any(o)
	}
	return v
}
