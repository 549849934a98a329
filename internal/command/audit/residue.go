package audit

import (
	"fmt"
	"slices"
	"strings"

	"github.com/vestige-k8s/vestige/internal/check/rule"
	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/object"
)

// addResidue reports the predicted differences that are really there, and counts the others.
func (a *auditor) addResidue() {
	if a.engine == nil {
		return
	}
	present, found := map[string]bool{}, a.found()
	for _, hit := range rule.Run(a.cluster, a.rules[rule.Residue]) {
		present[hit.Detail] = true
	}
	undecided := 0
	for _, f := range a.cluster.Predicted {
		if present[f.Key] {
			a.keepObjects(&f)
			a.report.Findings = append(a.report.Findings, a.confirmed(f, found))
		} else if a.cluster.Shows(&f) == rule.Undecided {
			undecided++
			a.unknown(strings.TrimSpace(fmt.Sprintf("the predicted %s of %s %s", f.Type, f.ID, f.Path)), "the object or the value was not read")
		}
	}
	if predicted := len(a.cluster.Predicted); predicted > 0 {
		a.notice(fmt.Sprintf("Differences from a fresh install of %s that the history predicts: %d; really there: %d; not there: %d; unknown: %d.",
			a.current, predicted, len(present), predicted-len(present)-undecided, undecided))
	} else {
		a.notice(fmt.Sprintf("The history predicts no difference from a fresh install of %s.", a.current))
	}
}

// found tells which rules have been reported for which objects.
func (a *auditor) found() map[rule.Key]bool {
	found := map[rule.Key]bool{}
	for _, f := range a.report.Findings {
		found[rule.Key{Rule: f.Rule, Subject: f.ID}] = true
	}
	return found
}

// residueFields lists the paths of the residue that has been reported; an empty one is a whole object.
func (a *auditor) residueFields() map[object.ID][]object.Path {
	fields := map[object.ID][]object.Path{}
	for _, f := range a.report.Findings {
		if f.Rule == rule.Residue {
			fields[f.ID] = append(fields[f.ID], f.Path)
		}
	}
	return fields
}

// confirmed turns a predicted finding into the audit's, keeping its ID.
func (a *auditor) confirmed(f finding.Finding, found map[rule.Key]bool) finding.Finding {
	f.Rule, f.Suppressed = rule.Residue, nil
	f.Uncertain = f.Uncertain || f.Redacted
	f.Cause.Summary = strings.TrimSpace(f.Cause.Summary + " " + a.attribute(&f))

	// The rules that ran on the real cluster have the last word on their subjects.
	kept := slices.DeleteFunc(slices.Clone(f.Consequences), func(c finding.Consequence) bool {
		return a.rules[c.Rule].Scope == rule.Anywhere && !found[rule.Key{Rule: c.Rule, Subject: c.ID}] || a.snapshot.Gone(c.ID)
	})
	if len(kept) < len(f.Consequences) && f.Severity.AtLeast(finding.High) {
		f.Severity = finding.Medium
		for _, c := range kept {
			f.Severity = finding.Worse(f.Severity, c.Severity)
		}
	}
	f.Consequences = kept
	// An owner shows that something has adopted the orphan; with no recorded birth, it may have made it.
	// A grant is rated by what it grants all the same.
	grants := slices.ContainsFunc(kept, func(c finding.Consequence) bool { return c.Rule == rule.ExtraGrant })
	if f.Type == finding.Orphan && (len(a.snapshot.Objects[f.ID].List("metadata", "ownerReferences")) > 0 || f.Uncertain && !a.past.bornKnown && !grants) {
		f.Severity, f.Uncertain = finding.Low, true
	}
	return f
}

// keepObjects puts the replayed objects that a finding refers to into the report.
func (a *auditor) keepObjects(f *finding.Finding) {
	for _, key := range [...]string{f.Upgraded, f.Fresh} {
		if o := a.replayedObjects[key]; o != nil {
			if a.report.Objects == nil {
				a.report.Objects = map[string]object.Object{}
			}
			a.report.Objects[key] = o
		}
	}
}
