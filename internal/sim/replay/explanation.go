package replay

import (
	"cmp"
	"slices"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/words"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver"
	"github.com/vestige-k8s/vestige/internal/sim/applier"
	"github.com/vestige-k8s/vestige/internal/sim/applier/explain"
)

// shortLife is the longest ttlSecondsAfterFinished by which a Job is taken to be gone at the next upgrade.
const shortLife = 24 * 60 * 60

// explanationOf explains a finding: by its applier, unless the cause lies elsewhere or the applier has nothing to say.
func explanationOf(tool applier.Applier, c applier.Case) applier.Explanation {
	if e, ok := explain.AnyTool(c); ok {
		return e
	}
	e, general := tool.Explain(c), generalExplanation(c)
	e.Why = cmp.Or(e.Why, general.Why)
	if e.Fix.Summary == "" {
		e.Fix = general.Fix
	}
	// A tool that reconciles creates the Job again as soon as it is gone.
	ttl, expires := c.Upgraded.Get("spec", "ttlSecondsAfterFinished").(int64)
	if c.Refusal != nil && c.Finding.Is("batch", "Job") && expires && ttl <= shortLife && !tool.Traits().Reconciles {
		e.Why, e.Uncertain = e.Why+" The Job is deleted within a day of finishing, so only an upgrade before that is refused.", true
	}
	return e
}

// generalExplanation explains what is the same under every applier.
func generalExplanation(c applier.Case) applier.Explanation {
	if c.Finding.Type == finding.DataLoss {
		return applier.Explained("The applier deletes what a release stops shipping, and everything stored in it goes too.",
			"Ship the object again, or mark it to be kept in a release that every cluster passes through before it is dropped.")
	}
	if c.Refusal == nil {
		return applier.Explained("The applier does not bring this in line with the manifests.", "Repair it on each cluster: vestige fix cluster.")
	}
	switch c.Refusal.Reason {
	case apiserver.Immutable:
		return applier.Explanation{Why: "The API server lets nobody change this field.", Fix: explain.Recreate(c, "Restore the old value, or ship the object under a new name.")}
	case apiserver.StoredVersion:
		return applier.Explained("A CRD must keep every version that objects were once stored in.",
			"Keep the version in spec.versions, with served: false if need be, until each cluster has migrated its objects and status.storedVersions.")
	case apiserver.NoSuchKind:
		return applier.Explained("The upgraded cluster lacks the CRD, or the version of it, that this object needs.",
			"Apply the release's CRDs before the upgrade, or ship them where the applier upgrades them.")
	case templateFailed:
		return applier.Explained("The chart renders for an install but fails for this upgrade.",
			"Pass the values that the message asks for, or make the template handle an upgrade.")
	default:
		const why = "The manifest is valid alone, but not together with what the cluster already holds."
		if c.Finding.HoldsData() {
			return applier.Explained(why, "Edit the object on each cluster before the upgrade. Do not delete it, as its data would go with it.")
		}
		return applier.Explained(why, "Delete the object on each cluster before the upgrade, or ship it under a new name.")
	}
}

// changeMessage names the fields that changed, where the server's own path is too coarse; else "".
func changeMessage(refusal *apiserver.Refusal, at string) string {
	const listed = 3
	if !slices.ContainsFunc(refusal.Changed, func(p object.Path) bool { return !slices.Equal(p, refusal.Path) }) {
		return ""
	}
	names := make([]string, len(refusal.Changed))
	for i, path := range refusal.Changed {
		names[i] = path.String()
	}
	return "the change to " + words.List(names, listed) + " blocks the upgrade to " + at
}

// Explain gives the finding for one of an Outcome's refusals its message, its reason and the way out for that cluster.
func (e *Engine) Explain(f *finding.Finding, r Refusal) error {
	var explanation applier.Explanation
	switch {
	case r.ID != e.releaseID():
		g := e.newGroup([]object.ID{r.ID})
		fresh, err := e.follow(g, r.op)
		if err != nil {
			return err
		}
		c := applier.Case{
			Finding: f, Refusal: r.Refusal, Upgraded: r.before, Fresh: fresh.states[g.indexOf(r.ID)].stored,
			Manifests: e.Shipped(r.op)[r.ID], Earlier: e.Shipped(r.previous)[r.ID], CRD: e.shippedCRD(r.op, r.ID),
		}
		c.EarlierApplier = r.previous.Owner(c.Earlier).Traits().Name
		explanation = explanationOf(r.op.Owner(c.Manifests), c)
	case r.Reason == apiserver.TooLarge:
		_, size := e.oversizeRecord(r.op)
		explanation = applier.ExplainOversizeRecord(size)
	default:
		explanation = generalExplanation(applier.Case{Finding: f, Refusal: r.Refusal})
	}
	f.Message, f.Cause.Why = changeMessage(r.Refusal, r.At), explanation.Why
	f.Fix = finding.Fix{Summary: explanation.Fix.Summary, Command: explanation.Fix.Command}
	return nil
}
