package report

import (
	"fmt"
	"slices"

	"github.com/vestige-k8s/vestige/internal/core/finding"
)

// bumpAdvice says when the findings call for a larger step in the version than the target declares; else "".
func (o *outline) bumpAdvice() string {
	bump := o.VersionBump
	if bump == nil || bump.AnnouncesBreak() || len(o.Releases) < 2 {
		return ""
	}
	breaks := 0
	for _, f := range o.open {
		if isBreak(f) && f.At == o.Target && slices.Contains(f.BornIn, o.Releases[len(o.Releases)-2]) {
			breaks++
		}
	}
	if breaks == 0 {
		return ""
	}
	declared := fmt.Sprintf("%s to %s is a %s bump", bump.From, bump.To, bump.Declared)
	if bump.Declared == finding.NoBump {
		declared = "the version is still " + bump.To
	}
	return fmt.Sprintf("With %s that users must act on, this release calls for a %s version bump, but %s. -o notes drafts its upgrade notes.",
		Count(breaks, "finding"), bump.Breaking, declared)
}

// isBreak reports whether users must do something about a finding before they upgrade.
func isBreak(f *finding.Finding) bool {
	return f.Severity.AtLeast(finding.Medium) && slices.Contains([]finding.Type{
		finding.UpgradeBlocked, finding.DataLoss, "data-stranded", "data-unreadable", "identity-lost", "crd-incompatible", "value-ignored",
	}, f.Type)
}
