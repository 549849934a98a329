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
