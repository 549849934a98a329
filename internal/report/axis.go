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
	var shown []string
	for _, run := range releases.Runs(via) {
		if len(run) > short {
			run = []string{run[0], run[1], "…", run[len(run)-1]}
		}
		shown = append(shown, run...)
	}
	// A chain that follows time leaves out many backports, and none of them matters.
	isDetour := func(step string) bool { _, isRelease := releases[step]; return !isRelease }
	if len(shown) > long && !slices.ContainsFunc(via, isDetour) {
		shown = []string{via[0], via[1], "…", via[len(via)-2], via[len(via)-1]}
	}
	return strings.Join(shown, " → ")
}
