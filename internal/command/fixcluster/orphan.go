package fixcluster

import (
	"slices"

	"github.com/vestige-k8s/vestige/internal/cluster/guard"
	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/object"
)

func (p *planner) considerOrphan(f *finding.Finding, named bool) string {
	switch {
	case f.HoldsData():
		return "a CRD, Namespace, claim or volume is never deleted"
	case !p.request.DeleteOrphans:
		return "orphans are deleted only with --delete-orphans"
	}
	live := p.orphanage.orphans[f.ID]
	switch {
	case live == nil:
		return ""
	case live.HoldsData() || slices.ContainsFunc(p.orphanage.dependents[f.Namespace].Taken(live), object.ID.HoldsData):
		return "deleting it would delete a claim or other data too"
	case !named:
		if why := p.evidence.whyKeepOrphan(f, p.orphanage); why != "" {
			return why + "; to delete it, name its ID"
		}
	}
	reason := "named by its ID"
	if !named {
		reason = "release " + p.current.Name + " does not ship it"
	}
	p.deletions = append(p.deletions, p.change(guard.Delete, f.ID, reason))
	return ""
}

// withholdChanged leaves alone an orphan that someone wrote to after it was judged.
func (e *orphanage) withholdChanged(results []guard.Result) {
	for i := range results {
		if r := &results[i]; r.Action == guard.Delete && r.Outcome == guard.Planned && !object.Equal(r.Saved.Content(), e.orphans[r.ID].Content()) {
			r.Outcome, r.Why = guard.LeftAlone, "someone has changed it, so it is in use"
		}
	}
}
