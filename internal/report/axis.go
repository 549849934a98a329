package report

import (
	"slices"
	"strings"

	"github.com/vestige-k8s/vestige/internal/core/history"
)

// Ranges joins names, writing each run that is consecutive in order as "first to last".
func Ranges(names, order []string) string { return history.NewAxis(order).Ranges(names) }

// route shortens each long stretch that goes through every release in turn.
func route(via []string, releases history.Axis) string {
	const short, long = 4, 12
	follows := func(i int) bool {
		before, wasRelease := releases[via[i-1]]
		at, isRelease := releases[via[i]]
		return wasRelease && isRelease && at == before+1
	}
	var shown []string
	for start, end := 0, 1; start < len(via); start, end = end, end+1 {
		for end < len(via) && follows(end) {
			end++
		}
		if end-start > short {
			shown = append(shown, via[start], via[start+1], "…", via[end-1])
		} else {
			shown = append(shown, via[start:end]...)
		}
	}
	// A chain that follows time leaves out many backports, and none of them matters.
	isDetour := func(step string) bool { _, isRelease := releases[step]; return !isRelease }
	if len(shown) > long && !slices.ContainsFunc(via, isDetour) {
		shown = []string{via[0], via[1], "…", via[len(via)-2], via[len(via)-1]}
	}
	return strings.Join(shown, " → ")
}
