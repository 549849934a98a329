package replay

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/sim/explore"
	"github.com/vestige-k8s/vestige/internal/sim/replay"
	"github.com/vestige-k8s/vestige/internal/sim/scenario"
)

// addValues adds what the last hop does to the user's values, and what it does with others.
func (r runner) addValues(ctx context.Context, s *scenario.Scenario, merged *finding.Report) error {
	result, err := explore.Run(ctx, s, explore.Options{Scenario: r.options.Scenario, Kinds: r.options.Explore, Limit: r.options.ExploreLimit})
	if err != nil {
		return err
	}
	report := &finding.Report{Target: merged.Target, Objects: result.Objects, Notices: result.Notices}
	if err := r.addFound(ctx, result.Found, report); err != nil {
		return err
	}
	merged.Explored = result.Summary
	merge(merged, report, func(known *finding.Finding, f finding.Finding) {
		if outweighs(&f, known) {
			*known = f
		} else if known.ValuesFiles != nil {
			known.Values = f.Values
		}
	})
	return nil
}

// addFound adds findings to a report. Under --verify it runs each with its values.
func (r runner) addFound(ctx context.Context, found []explore.Found, report *finding.Report) error {
	for _, f := range found {
		if r.verifier != nil {
			if err := r.verify(ctx, &f, report); err != nil {
				return err
			}
		}
		report.Findings = append(report.Findings, f.Finding)
	}
	return nil
}

func (r runner) verify(ctx context.Context, f *explore.Found, in *finding.Report) error {
	if f.AboutValues {
		return r.verifier.VerifyValues(ctx, &f.Finding, f.Scenario, f.Other)
	}
	engine, err := replay.New(f.Scenario)
	if err != nil {
		return err
	}
	alone := &finding.Report{Target: in.Target, Objects: in.Objects, Findings: []finding.Finding{f.Finding}}
	err = r.verifier.Verify(ctx, engine, alone)
	f.Finding = alone.Findings[0]
	return err
}

// RunRefused is Run for a target that does not render with the user's values.
func RunRefused(ctx context.Context, refused *scenario.RefusedError, options Options) (*finding.Report, error) {
	return withRunner(options, func(r runner) (*finding.Report, error) { return r.reportRefused(ctx, refused) })
}

func (r runner) reportRefused(ctx context.Context, refused *scenario.RefusedError) (*finding.Report, error) {
	s, from, to := refused.Scenario, refused.From, refused.To
	found, err := explore.CheckValues(ctx, s, from, to)
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return nil, refused
	}
	report := &finding.Report{
		Target: to.Name, TargetRoot: cmp.Or(to.RepoPath, filepath.ToSlash(to.Dir)), TargetAnchor: to.Anchor(), Releases: []string{from.Name, to.Name}, Births: []string{from.Name},
		Appliers: []finding.ApplierSpan{{From: from.Name, Name: to.Tool.Traits().Name}}, Notices: slices.Clone(s.Notices),
		Unread: []finding.Unread{{What: "what else the upgrade to " + to.Name + " does", Why: "it cannot be replayed until that release renders with your values"}},
	}
	return report, r.addFound(ctx, found, report)
}
