package report

import (
	"slices"
	"strings"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
)

// maxCells is the longest timeline drawn in text; longer histories share cells.
const maxCells = 40

const timelineKey = "█ has it  ▒ has another value  ─ lacks the field  · not shipped"

// timeline draws what each release's manifests say of a finding, one cell a release.
func timeline(f *finding.Finding, releases history.Axis) string {
	if len(f.Timeline) == 0 || len(releases) == 0 {
		return ""
	}
	// In order of precedence, for cells that stand for several releases.
	states := []finding.SpanState{finding.SpanNotShipped, finding.SpanUnset, finding.SpanOther, finding.SpanSet}
	glyphs := []string{"·", "─", "▒", "█"}
	cells := make([]int, min(len(releases), maxCells))
	for _, span := range f.Timeline {
		from, to := releases[span.From]*len(cells)/len(releases), releases[span.To]*len(cells)/len(releases)
		for i := from; i <= min(to, len(cells)-1); i++ {
			cells[i] = max(cells[i], slices.Index(states, span.State))
		}
	}
	var b strings.Builder
	for _, cell := range cells {
		b.WriteString(glyphs[cell])
	}
	return b.String()
}
