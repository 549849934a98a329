package history

import "strings"

// Axis gives each release its position.
type Axis map[string]int

// NewAxis numbers releases in the order given.
func NewAxis(order []string) Axis {
	a := make(Axis, len(order))
	for i, name := range order {
		a[name] = i
	}
	return a
}

// Ranges joins names, writing each run that is consecutive as "first to last".
func (a Axis) Ranges(names []string) string {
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

func (a Axis) adjacent(first, second string) bool {
	i, ok := a[first]
	return ok && a[second] == i+1
}
