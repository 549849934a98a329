package report

import (
	"cmp"
	"slices"
	"strings"

	"github.com/vestige-k8s/vestige/internal/core/finding"
)

// installRows returns the rows of the table of installs. Those with the worst findings come first.
func (o *outline) installRows() [][]string {
	found, worst := map[string][]*finding.Finding{}, map[string]int{}
	for _, f := range o.open {
		found[f.Install] = append(found[f.Install], f)
		worst[f.Install] = max(worst[f.Install], len(finding.Severities())-f.Severity.Rank())
	}
	var rows [][]string
	for _, in := range slices.SortedStableFunc(slices.Values(o.Installs), func(a, b finding.Install) int { return worst[b.String()] - worst[a.String()] }) {
		// A commit is known by its start.
		const longest = 24
		row := []string{in.String(), string(in.Tool), in.Chart, finding.Clip(in.Version, longest), finding.Clip(in.BornIn, longest), in.Status, tally(found[in.String()])}
		for i := range row {
			row[i] = cmp.Or(row[i], "-")
		}
		rows = append(rows, row)
	}
	return rows
}

func (t *textReport) installs() {
	if len(t.Installs) > 0 {
		t.Line()
		t.Table("", slices.Insert(t.installRows(), 0, []string{"INSTALL", "TOOL", "CHART", "VERSION", "BORN IN", "STATE", "FINDINGS"}))
	}
}

func (m *markdownReport) installs() {
	if len(m.Installs) == 0 {
		return
	}
	all := m.installRows()
	rows, more := first(all, markdownRows, m.all)
	m.printf("\n| Install | Tool | Chart | Version | Born in | State | Findings |\n|%s\n", strings.Repeat(" --- |", len(all[0])))
	for _, row := range rows {
		for _, cell := range row {
			m.printf("| %s ", prose(cell))
		}
		m.printf("|\n")
	}
	if more > 0 {
		m.printf("\n%s not shown.\n", Count(more, "more install"))
	}
}
