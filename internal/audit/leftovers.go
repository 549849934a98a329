package audit

import (
	"context"
	"slices"

	"github.com/vestige-k8s/vestige/internal/finding"
	"github.com/vestige-k8s/vestige/internal/object"
	"github.com/vestige-k8s/vestige/internal/replay"
	"github.com/vestige-k8s/vestige/internal/rule"
)

// addLeftovers reports the differences that these hops leave on a fresh install, and on the live objects too.
func (u *upgrade) addLeftovers(ctx context.Context, after object.Set) error {
	if u.converges() {
		return nil
	}
	options := u.options.Replay
	options.Route, options.NewOnly = u.route, new(false)
	engine, err := replay.New(u.options.History, options)
	if err != nil {
		return err
	}
	replayed, err := engine.Report(ctx)
	if err != nil {
		return err
	}
	upgraded := &rule.Cluster{Objects: after, Gone: func(object.ID) bool { return true }}
	found, there := u.found(), u.residueFields()
	for _, f := range replayed.Findings {
		known := slices.ContainsFunc(there[f.ID], func(path object.Path) bool { return slices.Equal(path, f.Path) })
		if known || f.Type == finding.UpgradeBlocked || upgraded.Shows(&f) != rule.Present {
			continue
		}
		// These refer to a report whose target is the release ahead.
		f.BornIn, f.Timeline, f.Location, f.Upgraded, f.Fresh = nil, nil, nil, "", ""
		summary := "It would come with the upgrade to " + u.target.Name + ". " + f.Cause.Summary
		f = u.confirmed(f, found)
		f.Rule, f.At, f.Uncertain = rule.ResidueAhead, u.target.Name, f.Uncertain || u.assumed[f.ID]
		f.Cause.Summary, f.Fix = summary, finding.Fix{Summary: u.rules[f.Rule].Fix}
		// The cluster is no worse off for keeping what it has; addBreakage reports where it is.
		if f.Severity.AtLeast(finding.Medium) {
			f.Cause.Summary += " It would then be " + string(f.Severity) + "."
			f.Severity = finding.Low
		}
		u.report.Findings = append(u.report.Findings, f)
	}
	return nil
}
