package report

import (
	"slices"
	"strings"
)

// Ranges joins names, writing each run that is consecutive in order as "first to last".
func Ranges(names, order []string) string { return newAxis(order).ranges(names) }

// axis gives each release its position.
type axis map[string]int

func newAxis(order []string) axis {
	a := make(axis, len(order))
	for i, name := range order {
		a[name] = i
	}
	return a
}

func (a axis) ranges(names []string) string {
	var runs []string
	for start := 0; start < len(names); {
		end := start
		for end+1 < len(names) && a.adjacent(names[end], names[end+1]) {
			end++
		}
		if end == start {
			runs = append(runs, names[start])
		} else {
			runs = append(runs, names[start]+" to "+names[end])
		}
		start = end + 1
	}
	return strings.Join(runs, ", ")
}

func (a axis) adjacent(first, second string) bool {
	i, ok := a[first]
	return ok && a[second] == i+1
}

// route shortens a long witness route that skips no release.
func route(via []string, releases axis) string {
	const short = 4
	if len(via) > short && releases[via[len(via)-1]]-releases[via[0]] == len(via)-1 {
		via = slices.Concat(via[:2], []string{"…"}, via[len(via)-1:])
	}
	return strings.Join(via, " → ")
}
