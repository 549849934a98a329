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
	var ranges []string
	for _, run := range a.Runs(names) {
		if len(run) == 1 {
			ranges = append(ranges, run[0])
		} else {
			ranges = append(ranges, run[0]+" to "+run[len(run)-1])
		}
	}
	return strings.Join(ranges, ", ")
}

// Runs splits names wherever one is not the release after the one before.
func (a Axis) Runs(names []string) (runs [][]string) {
	for len(names) > 0 {
		end := 1
		for end < len(names) && a.adjacent(names[end-1], names[end]) {
			end++
		}
		runs, names = append(runs, names[:end]), names[end:]
	}
	return runs
}

func (a Axis) adjacent(first, second string) bool {
	i, ok := a[first]
	return ok && a[second] == i+1
}
