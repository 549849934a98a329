package object

import "slices"

// Covers reports whether a value has all that want has. Its maps may have other keys, such as defaults;
// its lists have the same length and order. An empty map or list may be absent, as a server drops most.
func Covers(value, want any) bool {
	switch want := want.(type) {
	case nil:
		return true
	case map[string]any:
		fields, isMap := value.(map[string]any)
		for key, v := range want {
			if !Covers(fields[key], v) {
				return false
			}
		}
		return isMap || value == nil
	case []any:
		items, _ := value.([]any)
		return slices.EqualFunc(items, want, Covers)
	}
	return Equal(value, want)
}
