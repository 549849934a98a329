package replay

import (
	"cmp"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver"
	"github.com/vestige-k8s/vestige/internal/sim/applier"
)

// shortLife is the longest ttlSecondsAfterFinished by which a Job is taken to be gone at the next upgrade.
const shortLife = 24 * 60 * 60

// explanationOf explains a finding: by its applier, unless the cause lies elsewhere or the applier has nothing to say.
func explanationOf(tool applier.Applier, c applier.Case) applier.Explanation {
	if c.Refusal != nil && c.Refusal.Reason == apiserver.Allocated {
		e := applier.Explained("A Service that the release drops still holds the node port or address when this one is written.",
			"Keep the old Service's name, or choose another port or address. Otherwise each cluster must delete "+c.Refusal.Holder.String()+" before the upgrade.")
		e.Fix.Command = finding.Kubectl("delete", c.Refusal.Holder)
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
		if c.Finding.HoldsData() {
			return applier.Explained("The API server lets nobody change this field.",
				"Restore the old value. Creating the object again would lose its data; to change it, ship a new object and migrate.")
		}
		return applier.Explained("The API server lets nobody change this field.",
			"Restore the old value, or ship the object under a new name. Otherwise each cluster must delete it before the upgrade.")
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
		return applier.Explained("The manifest is valid alone, but not together with what the cluster already holds.",
			"Delete the object on each cluster before the upgrade, or ship it under a new name.")
	}
}
