package replay

import (
	"github.com/vestige-k8s/vestige/internal/applier"
	"github.com/vestige-k8s/vestige/internal/finding"
	"github.com/vestige-k8s/vestige/internal/server"
)

// generalAccount explains what is the same under every applier.
func generalAccount(c applier.Case) applier.Explanation {
	account := func(why, fix string) applier.Explanation {
		return applier.Explanation{Why: why, Fix: finding.Fix{Summary: fix}}
	}
	if c.Finding.Type == finding.DataLoss {
		return account("The applier deletes what a release stops shipping, and everything stored in it goes too.",
			"Ship the object again, or mark it to be kept in a release that every cluster passes through before it is dropped.")
	}
	if c.Refusal == nil {
		return account("The applier does not bring this in line with the manifests.", "Repair it on each cluster: vestige fix cluster.")
	}
	switch c.Refusal.Reason {
	case server.Immutable:
		if c.Finding.HoldsData() {
			return account("The API server lets nobody change this field.",
				"Restore the old value. Creating the object again would lose its data; to change it, ship a new object and migrate.")
		}
		return account("The API server lets nobody change this field.",
			"Restore the old value, or ship the object under a new name. Otherwise each cluster must delete it before the upgrade.")
	case server.StoredVersion:
		return account("A CRD must keep every version that objects were once stored in.",
			"Keep the version in spec.versions, with served: false if need be, until each cluster has migrated its objects and status.storedVersions.")
	case server.NoSuchKind:
		return account("The upgraded cluster lacks the CRD, or the version of it, that this object needs.",
			"Apply the release's CRDs before the upgrade, or ship them where the applier upgrades them.")
	case templateFailed:
		return account("The chart renders for an install but fails for this upgrade.",
			"Pass the values that the message asks for, or make the template handle an upgrade.")
	default:
		return account("The manifest is valid alone, but not together with what the cluster already holds.",
			"Delete the object on each cluster before the upgrade, or ship it under a new name.")
	}
}
