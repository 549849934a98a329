package olm

import (
	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver"
	"github.com/vestige-k8s/vestige/internal/sim/applier"
)

// Explain implements applier.Applier.
func (Applier) Explain(c applier.Case) applier.Explanation {
	f := c.Finding
	switch {
	case f.Type == finding.UpgradeBlocked:
		return explainRefusal(c)
	case f.Type == finding.Orphan:
		return explainOrphan(f)
	case f.Type == finding.DataLoss:
		return applier.Explained("OLM makes the operator the owner of a namespaced object, so the object is collected once a release drops it.",
			"Keep the object in the bundle, or have the operator create it without an owner.")
	case isServiceAccount(f.ID) && f.Path.HasPrefix("metadata", "annotations"):
		e := applier.Explained("OLM carries a ServiceAccount's old annotations over to the new one.",
			"No manifest change can remove it: set the annotation to \"\", or have the operator delete it.")
		e.Fix.Edit = &finding.Edit{Op: finding.SetField, Path: f.Path, Value: ""}
		return e
	case isServiceAccount(f.ID) && f.Path.HasPrefix("secrets"):
		return applier.Explained("OLM keeps a ServiceAccount's list of secrets as it finds it.",
			"No manifest change can repair this: have the operator edit the list, or rename the ServiceAccount.")
	}
	return applier.Explained("OLM overwrites the whole object, but the API server keeps this field's earlier value when an update leaves it out.",
		"Set the field in the bundle to the value that you want.")
}

func explainRefusal(c applier.Case) applier.Explanation {
	switch {
	case c.Refusal != nil && c.Refusal.Reason == apiserver.StoredVersion:
		return applier.Explained("OLM refuses a CRD that drops a version in which objects were once stored.",
			"Keep the version in the CRD with served: false, until the operator has migrated the objects and removed it from status.storedVersions.")
	case c.Finding.Is("apps", "Deployment"):
		return applier.Explained("OLM updates the operator's Deployment in place, and retries for ever when the API server refuses the change.",
			"Restore the field, or give the Deployment a new name in the ClusterServiceVersion: OLM then deletes the old one.")
	}
	return applier.Explained("OLM updates the object in place, and the install plan fails when the API server refuses the change.",
		"Restore the field, or ship the object under a new name.")
}

func explainOrphan(f *finding.Finding) applier.Explanation {
	const fix = "No manifest change can repair this: have the operator delete the object, or tell administrators to."
	switch {
	case f.IsCRD():
		e := applier.Explained("OLM v0 never deletes a CRD, since its custom resources would go with it (unverified on a cluster). OLM v1 does.", fix)
		e.ByDesign = true
		return e
	case isServiceAccount(f.ID) || isRBAC(f.ID):
		return applier.Explained("OLM does not own a ServiceAccount, role or binding that is a file in the bundle, so nothing deletes it (unverified on a cluster).",
			fix+" Those under the ClusterServiceVersion's permissions are cleaned up.")
	case f.Namespace == "":
		return applier.Explained("OLM only labels a cluster-scoped object with its owner, so nothing deletes it (unverified on a cluster).", fix)
	}
	return applier.Explained("OLM deletes only what an earlier bundle shipped, and another tool created this object.", fix)
}
