// Package civalues replays a chart's history once for each configuration that the
// chart is tested in, and merges the results into one report.
package civalues

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/vestige-k8s/vestige/internal/finding"
	"github.com/vestige-k8s/vestige/internal/history"
	"github.com/vestige-k8s/vestige/internal/replay"
	"github.com/vestige-k8s/vestige/internal/source/chart"
)

// Reporter turns a prepared replay into its report.
type Reporter func(context.Context, *replay.Engine) (*finding.Report, error)

// Report replays with the default values, and then with each of the target's
// ci/*-values.yaml. A file holds for every release, as a user's own values do.
func Report(ctx context.Context, engine *replay.Engine, run Reporter) (*finding.Report, error) {
	merged, err := run(ctx, engine)
	if err != nil {
		return nil, err
	}
	h := engine.History()
	target, err := h.Find(merged.Target)
	if err != nil {
		return nil, err
	}
	configurations, err := chart.Configurations(h.Releases[target])
	if err != nil {
		return nil, fmt.Errorf("--ci-values: %w", err)
	}
	var names []string
	for _, c := range configurations {
		report, err := reportWith(ctx, engine, target, c, run)
		switch {
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case err != nil:
			merged.Unread = append(merged.Unread, finding.Unread{What: "upgrades with " + c.Name, Why: err.Error()})
		default:
			merge(merged, report, c.Name)
			names = append(names, c.Name)
		}
	}
	conclude(merged, len(configurations), names)
	return merged, nil
}

func reportWith(ctx context.Context, base *replay.Engine, target int, c chart.Configuration, run Reporter) (*finding.Report, error) {
	h, options := *base.History(), base.Options()
	releases := h.Releases
	h.Releases = nil
	var leftOut []string
	var cause error
	for i, release := range releases {
		rendered, err := c.Apply(release)
		switch {
		case err == nil:
			h.Releases = append(h.Releases, rendered)
		case i == target:
			return nil, err
		case i < target:
			leftOut, cause = append(leftOut, release.Name), err
		}
	}
	if len(options.Born) > 0 {
		isLeftOut := history.NewIndex(leftOut)
		options.Born = slices.DeleteFunc(slices.Clone(options.Born), func(born string) bool { return isLeftOut.Find(born) >= 0 })
		if len(options.Born) == 0 {
			return nil, cause
		}
	}
	engine, err := replay.New(&h, options)
	if err != nil {
		return nil, err
	}
	report, err := run(ctx, engine)
	if err == nil && cause != nil {
		report.Unknown = append(report.Unknown, finding.Unknown{
			What: fmt.Sprintf("releases %s with %s", strings.Join(leftOut, ", "), c.Name),
			Why:  "they do not render with those values, and were left out: " + cause.Error(),
		})
	}
	return report, err
}

// merge keeps a finding as the first configuration that fails the run shows it.
func merge(into, from *finding.Report, file string) {
	for _, f := range from.Findings {
		f.ValuesFiles = []string{file}
		i := slices.IndexFunc(into.Findings, func(known finding.Finding) bool { return known.Key == f.Key })
		switch {
		case i < 0:
			into.Findings = append(into.Findings, f)
		case into.Findings[i].Suppressed != nil && f.Suppressed == nil:
			into.Findings[i] = f
		case into.Findings[i].ValuesFiles != nil:
			into.Findings[i].ValuesFiles = append(into.Findings[i].ValuesFiles, file)
		}
	}
	for _, notice := range from.Notices {
		if !slices.Contains(into.Notices, notice) {
			into.Notices = append(into.Notices, notice)
		}
	}
	into.Unknown, into.Unread = append(into.Unknown, from.Unknown...), append(into.Unread, from.Unread...)
	into.ObjectCount = max(into.ObjectCount, from.ObjectCount)
	maps.Copy(into.Objects, from.Objects)
}

func conclude(report *finding.Report, found int, replayed []string) {
	for i := range report.Findings {
		if f := &report.Findings[i]; f.ValuesFiles != nil {
			f.Cause.Summary += " It shows with " + strings.Join(f.ValuesFiles, ", ") + "."
		}
	}
	if found == 0 {
		report.Notices = append(report.Notices, "The target has no ci/*-values.yaml, so --ci-values added nothing.")
	} else if len(replayed) > 0 {
		report.Notices = append(report.Notices, "Also replayed with "+strings.Join(replayed, ", ")+".")
	}
	report.Normalize()
}
