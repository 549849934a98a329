package replay

import (
	"context"
	"fmt"
	"strings"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/sim/scenario"
	"github.com/vestige-k8s/vestige/internal/source/chart"
)

// addCIValues replays with each of the target's ci/*-values.yaml. A file holds for every release, as a user's own values do.
func (r runner) addCIValues(ctx context.Context, s *scenario.Scenario, merged *finding.Report) error {
	target := s.Routes.Operations.Last()
	if chart.Of(target.Release) == nil {
		return fmt.Errorf("--ci-values: release %s is not a Helm chart", target.Name)
	}
	var names []string
	configurations := chart.Of(target.Release).Tests()
	for _, c := range configurations {
		if c.Err != nil {
			return fmt.Errorf("--ci-values: release %s: %w", target.Name, c.Err)
		}
		report, err := r.reportWith(ctx, s, c)
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case err != nil:
			merged.Unread = append(merged.Unread, finding.Unread{What: "upgrades with " + c.Name, Why: err.Error()})
		default:
			mergeConfiguration(merged, report, c.Name)
			names = append(names, c.Name)
		}
	}
	conclude(merged, len(configurations), names)
	return nil
}

func (r runner) reportWith(ctx context.Context, base *scenario.Scenario, c history.ValuesFile) (*finding.Report, error) {
	options := r.options.Scenario
	options.Values, options.SkipUnrendered = c.Values.Under(options.Values), true
	s, err := scenario.New(ctx, base.History, options)
	if err != nil {
		return nil, err
	}
	report, err := r.report(ctx, s)
	if err != nil || len(s.Unrendered) == 0 {
		return report, err
	}
	var leftOut []string
	for _, u := range s.Unrendered {
		leftOut = append(leftOut, u.Release.Name)
	}
	report.Unknown = append(report.Unknown, finding.Unknown{
		What: fmt.Sprintf("releases %s with %s", history.NewAxis(s.History.Names()).Ranges(leftOut), c.Name),
		Why:  "they do not render with those values, and were left out: " + s.Unrendered[len(leftOut)-1].Err.Error(),
	})
	return report, nil
}

// mergeConfiguration keeps a finding as the first configuration that fails the run shows it.
func mergeConfiguration(into, from *finding.Report, file string) {
	for i := range from.Findings {
		from.Findings[i].ValuesFiles = []string{file}
	}
	merge(into, from, func(known *finding.Finding, f finding.Finding) {
		if known.Suppressed != nil && f.Suppressed == nil {
			*known = f
		} else if known.ValuesFiles != nil {
			known.ValuesFiles = append(known.ValuesFiles, file)
		}
	})
}

func conclude(report *finding.Report, found int, replayed []string) {
	if found == 0 {
		report.Notices = append(report.Notices, "The target has no ci/*-values.yaml, so --ci-values added nothing.")
	} else if len(replayed) > 0 {
		report.Notices = append(report.Notices, "Also replayed with "+strings.Join(replayed, ", ")+".")
	}
	report.Normalize()
}
