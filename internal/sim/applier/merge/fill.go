package merge

import (
	"strings"

	"github.com/vestige-k8s/vestige/internal/core/object"
)

// Default returns o with value under the keys, unless it has one there. Zero
// and "" are none, so it is not for fields where they mean something.
func Default(o object.Object, value any, keys ...string) object.Object {
	if v := o.Get(keys...); v != nil && v != "" && v != int64(0) {
		return o
	}
	return o.With(value, keys...)
}

// DefaultInside is Default for a struct that may be absent, and then stays so.
func DefaultInside(o object.Object, value any, keys ...string) object.Object {
	if o.Map(keys[:len(keys)-1]...) == nil {
		return o
	}
	return Default(o, value, keys...)
}

// FillStruct makes a Rule.Fill of a function on the required struct.
func FillStruct(fill func(object.Object) object.Object) func(existing, required any) any {
	return func(_, required any) any {
		if m := AsMap(required); m != nil {
			return map[string]any(fill(m))
		}
		return required
	}
}

// FillItems makes a Rule.Fill of a function on each required item.
func FillItems(fill func(object.Object) object.Object) func(existing, required any) any {
	return func(_, required any) any { return MapItems(required, fill) }
}

// MapItems edits each map in a list, and returns the list itself if none changes.
func MapItems(list any, edit func(object.Object) object.Object) any {
	return object.Object{"items": list}.MapItems(edit, "items")["items"]
}

// CRDDefaults fills in what both appliers add to a CustomResourceDefinition's spec.
func CRDDefaults(spec object.Object) object.Object {
	if kind := spec.Text("names", "kind"); kind != "" {
		spec = Default(spec, strings.ToLower(kind), "names", "singular")
		spec = Default(spec, kind+"List", "names", "listKind")
	}
	if spec.Map("conversion") == nil {
		return spec.With("None", "conversion", "strategy")
	}
	return DefaultInside(spec, int64(443), "conversion", "webhook", "clientConfig", "service", "port")
}

// InjectCABundle is the annotation that asks the service CA operator to fill in a bundle.
const InjectCABundle = "service.beta.openshift.io/inject-cabundle"
