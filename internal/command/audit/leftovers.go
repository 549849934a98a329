package audit

import (
	"context"
	"slices"
	"strings"

	"github.com/vestige-k8s/vestige/internal/check/rule"
	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/applier"
)

// addLeftovers reports the differences that these hops leave on a fresh install, and on the live objects too.
func (a *auditor) addLeftovers(ctx context.Context, u *upgrade, after object.Set) error {
	if u.converges || u.target.Verb == applier.Install && u.recorded {
		return nil
	}
	replayed, err := u.engine.ReportOn(ctx, u.past)
	if err != nil {
		return err
	}
	upgraded := &rule.Cluster{Objects: after, Gone: func(object.ID) bool { return true }}
	found, there := a.found(), a.residueFields()
	for _, f := range replayed.Findings {
		known := slices.ContainsFunc(there[f.ID], func(path object.Path) bool { return slices.Equal(path, f.Path) })
		if known || f.At != "" || upgraded.Shows(&f) != rule.Present {
			continue
		}
		// These refer to a report whose target is the release ahead.
		f.BornIn, f.Timeline, f.Location, f.Upgraded, f.Fresh = nil, nil, nil, "", ""
		summary := "It would come with the upgrade to " + u.target.Name + ". " + f.Cause.Summary
		f = a.confirmed(f, found)
		f.Rule, f.At, f.Uncertain = rule.ResidueAhead, u.target.Name, f.Uncertain || u.assumed[f.ID]
		f.Cause.Summary = summary
		switch {
		case f.IsCRD() && strings.Contains(f.Fix.Command, "--filename="):
			f.Fix = finding.Fix{Summary: "Helm does not apply crds/ on an upgrade, so do that first, in the chart's folder.", Command: f.Fix.Command}
		// An orphan that holds stranded data keeps the advice to leave it.
		case len(f.ExplainedBy) == 0:
			f.Fix = finding.Fix{Summary: a.rules[f.Rule].Fix}
		}
		// At most low, as this residue does not exist yet. addBreakage reports what it would break.
		if f.Severity.AtLeast(finding.Medium) {
			f.Cause.Summary += " It would then be " + string(f.Severity) + "."
			f.Severity = finding.Low
		}
		a.report.Findings = append(a.report.Findings, f)
	}
	return nil
}
