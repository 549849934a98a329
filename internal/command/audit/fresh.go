package audit

import (
	"fmt"
	"slices"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/words"
)

// dropFresh takes back the orphans that the cluster's own records show and a fresh cluster has too. The replay has judged those of a history.
func (a *auditor) dropFresh() {
	const shown = 5
	var names []string
	a.report.Findings = slices.DeleteFunc(a.report.Findings, func(f finding.Finding) bool {
		isPredicted := slices.ContainsFunc(a.cluster.Predicted, func(p finding.Finding) bool { return p.Key == f.Key })
		if f.Type != finding.Orphan || f.At != "" || isPredicted || !a.options.Replay.Fresh.Has(f.ID, &history.Release{}) {
			return false
		}
		names = append(names, f.String())
		return true
	})
	if len(names) > 0 {
		slices.Sort(names)
		a.notice(fmt.Sprintf("No orphans, as the cluster of --fresh has them too: %s.", words.List(names, shown)))
	}
}
