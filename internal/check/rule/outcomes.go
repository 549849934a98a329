package rule

import (
	"slices"

	"github.com/vestige-k8s/vestige/internal/core/finding"
)

// ResidueAhead is the ID of a difference that only the next upgrade would leave.
const ResidueAhead = "residue-ahead"

// Outcomes documents the findings that come from records or from running an upgrade, and not
// from checking a cluster. They have neither a check nor examples.
func Outcomes() []Rule {
	return append(fromRecords(), []Rule{{
		ID: string(finding.UpgradeBlocked), Title: "The upgrade would be refused", Severity: finding.High,
		Why: "The stored object cannot be changed into what the release ships: a field is immutable, another manager owns it, " +
			"or the merge of old and new is invalid. Or the new chart does not render with values that the old one took.",
		Fix: "Have the release keep the field as it is. Otherwise delete the object before the upgrade so that it is created again, " +
			"after migrating any data that it holds.",
	}, {
		ID: string(finding.DataLoss), Title: "The upgrade would delete data", Severity: finding.Critical,
		Why: "The release drops a CRD, Namespace or claim, and the applier deletes what a release drops.",
		Fix: "Before the upgrade, mark the object to be kept (helm.sh/resource-policy: keep for Helm), or back up its data.",
	}, {
		ID: string(finding.ValueIgnored), Title: "The new chart silently stops reading a value", Severity: finding.Medium, Scope: AgainstFresh,
		Why: "The value changes what the old release renders, and no longer changes what the new one does. Helm takes any value, " +
			"so users who set it lose the setting with no warning. It is low where a new major version announces the break.",
		Fix: "Keep reading the old name, or make the chart fail when it is set. The finding has the template line for each.",
	}, {
		ID: ResidueAhead, Title: "The upgrade would leave a difference from a fresh install", Severity: finding.Low, Scope: RealOnly,
		Why: "With --to, audit reports the residue that the next upgrade would add to the live objects. " +
			"It is rated at most low because it does not exist yet. Anything that it would break is a separate finding.",
		Fix: "Run vestige fix cluster after the upgrade, with --history unless Helm made it.",
	}}...)
}

// differences documents the findings that come from comparing an upgraded cluster with a fresh one.
// Each has the severity that is usual for it; its field and consequences decide the real one.
func differences() []Rule {
	const repair = "The finding says what repairs it, and 'vestige fix manifests' makes the edit where there is one."
	difference := func(t finding.Type, title, why, fix string) Rule {
		return Rule{ID: string(t), Title: title, Why: why, Fix: fix, Severity: finding.Medium, Scope: AgainstFresh}
	}
	return []Rule{
		difference(finding.LeftoverField, "Upgraded clusters keep a field that a fresh install lacks",
			"An earlier release set the field or caused its default, and the applier does not remove it.", repair),
		difference(finding.StaleValue, "Upgraded clusters keep an old value",
			"The applier does not update the field, or the API server derived it once and keeps it.", repair),
		difference(finding.MissingField, "Upgraded clusters lack a field that a fresh install has",
			"The field is set only when the object is created.", repair),
		difference(finding.MissingObject, "Upgraded clusters lack an object that a fresh install has",
			"The object is created only at install, or an upgrade deleted it.", "Apply the object as a step of the upgrade."),
		difference(finding.Orphan, "Upgraded clusters keep an object that is no longer shipped",
			"A release dropped the object, and the applier does not delete it.", "Delete the object as a step of the upgrade."),
	}
}

// Documented returns an entry for every name that a report gives a finding or a consequence.
func Documented() []Rule { return slices.Concat(All(), Outcomes(), differences()) }
