package replay

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/sim/scenario"
	"github.com/vestige-k8s/vestige/internal/source/gitops"
)

// unreadCharts lists the HelmReleases and Applications that deploy something else since the last tag, which a replay of plain manifests does not see.
func unreadCharts(s *scenario.Scenario, target string) (unread []finding.Unread) {
	i := slices.IndexFunc(s.Operations, func(o *scenario.Operation) bool { return o.Name == target })
	if i < 1 {
		return nil
	}
	from, to := s.Operations[i-1], s.Operations[i]
	for j := i - 2; j >= 0 && to.WorkingTree && from.Unmerged; j-- {
		from = s.Operations[j]
	}
	// Only a tag has a date.
	if from.Date == 0 || from.Format != history.Plain || to.Format != history.Plain {
		return nil
	}
	for _, id := range gitops.Redeployed(from.Manifests, to.Manifests) {
		unread = append(unread, finding.Unread{
			What: "what " + id.String() + " deploys",
			Why: fmt.Sprintf("that has changed since %s, and a replay of tags reads no chart that a manifest names; to check it, run: vestige replay %s --changed-since %[1]s",
				from.Name, cmp.Or(to.Dir, to.RepoPath, ".")),
		})
	}
	return unread
}
