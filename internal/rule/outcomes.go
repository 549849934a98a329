package rule

import "github.com/vestige-k8s/vestige/internal/finding"

// ResidueAhead is the ID of a difference that only the next upgrade would leave.
const ResidueAhead = "residue-ahead"

// Outcomes documents the findings that come from running an upgrade and not
// from checking a cluster. They have neither a check nor examples.
func Outcomes() []Rule {
	return []Rule{{
		ID: string(finding.UpgradeBlocked), Title: "The upgrade would be refused", Severity: finding.High,
		Why: "The stored object cannot be changed into what the release ships: a field is immutable, another manager owns it, " +
			"or the merge of old and new is invalid.",
		Fix: "Have the release keep the field as it is. Otherwise delete the object before the upgrade so that it is created again, " +
			"after migrating any data that it holds.",
	}, {
		ID: string(finding.DataLoss), Title: "The upgrade would delete data", Severity: finding.Critical,
		Why: "The release drops a CRD, Namespace or claim, and the applier deletes what a release drops.",
		Fix: "Before the upgrade, mark the object to be kept (helm.sh/resource-policy: keep for Helm), or back up its data.",
	}, {
		ID: ResidueAhead, Title: "The upgrade would leave a difference from a fresh install", Severity: finding.Low,
		Why: "With --to, audit reports the residue that the next upgrade would add to the live objects. " +
			"The finding is low, unless replay rates it high or critical for what it does.",
		Fix: "Repair the release with vestige fix manifests, or run vestige fix cluster --history after the upgrade.",
	}}
}
