package object

import "slices"

// Contains reports whether a list has an item that is equal to this one.
func Contains(list []any, item any) bool {
	return slices.ContainsFunc(list, func(other any) bool { return Equal(item, other) })
}

// MissingFrom returns the items that a list lacks.
func MissingFrom(list, items []any) []any {
	return slices.DeleteFunc(slices.Clone(items), func(item any) bool { return Contains(list, item) })
}
