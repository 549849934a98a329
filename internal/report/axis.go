package report

import (
	"slices"
	"strings"

	"github.com/vestige-k8s/vestige/internal/core/history"
)

// Ranges joins names, writing each run that is consecutive in order as "first to last".
func Ranges(names, order []string) string { return history.NewAxis(order).Ranges(names) }

// route shortens a long witness route that skips no release.
func route(via []string, releases history.Axis) string {
	const short = 4
	if len(via) > short && releases[via[len(via)-1]]-releases[via[0]] == len(via)-1 {
		via = slices.Concat(via[:2], []string{"…"}, via[len(via)-1:])
	}
	return strings.Join(via, " → ")
}
