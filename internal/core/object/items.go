package object

import "slices"

// MapItems returns o with change applied to each map in the list under the
// keys; o itself if change returns every item as it is.
func (o Object) MapItems(change func(Object) Object, keys ...string) Object {
	list := o.List(keys...)
	var changed []any
	for i, v := range list {
		item, ok := v.(map[string]any)
		if !ok {
			continue
		}
		if next := change(item); !Same(next, item) {
			if changed == nil {
				changed = slices.Clone(list)
			}
			changed[i] = plain(next)
		}
	}
	if changed == nil {
		return o
	}
	return o.With(changed, keys...)
}

// WithoutNulls returns o without its null fields, at any depth; o itself if it has none.
func (o Object) WithoutNulls() Object {
	out := o
	for key, v := range o {
		switch v := v.(type) {
		case nil:
			out = out.Without(key)
		case map[string]any:
			if inner := Object(v).WithoutNulls(); !Same(inner, v) {
				out = out.With(inner, key)
			}
		case []any:
			out = out.MapItems(Object.WithoutNulls, key)
		}
	}
	return out
}
