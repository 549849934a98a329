// Package words shortens lists for messages and reports.
package words

import (
	"slices"
	"strconv"
	"strings"
)

// First returns at most limit items, and how many it left out.
func First[T any](items []T, limit int) (shown []T, more int) {
	n := min(len(items), limit)
	return slices.Clip(items[:n]), len(items) - n
}

// More reads like "and 3 more".
func More(n int) string { return "and " + strconv.Itoa(n) + " more" }

// Shorten returns at most limit items, and then one that counts the rest.
func Shorten(items []string, limit int) []string {
	shown, more := First(items, limit)
	if more > 0 {
		return append(shown, More(more))
	}
	return shown
}

// List names at most limit items, like "a, b and 3 more".
func List(names []string, limit int) string { return ListOf(names, limit, len(names)) }

// ListOf is List for a caller that has only the first of total names.
func ListOf(names []string, limit, total int) string {
	shown, _ := First(names, limit)
	if more := total - len(shown); more > 0 {
		return strings.Join(shown, ", ") + " " + More(more)
	}
	return strings.Join(shown, ", ")
}
