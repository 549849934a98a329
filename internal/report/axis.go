package report

import (
	"slices"
	"strings"

	"github.com/vestige-k8s/vestige/internal/core/history"
)

// Ranges joins names, writing each run that is consecutive in order as "first to last".
func Ranges(names, order []string) string { return history.NewAxis(order).Ranges(names) }

// route shortens a long route that goes through every release in turn.
func route(via []string, releases history.Axis) string {
	const short = 4
	inTurn := len(via) > short
	for i, step := range via {
		at, isRelease := releases[step]
		inTurn = inTurn && isRelease && at == releases[via[0]]+i
	}
	if inTurn {
		via = slices.Concat(via[:2], []string{"…"}, via[len(via)-1:])
	}
	return strings.Join(via, " → ")
}
