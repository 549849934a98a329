package replay

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/sim/scenario"
)

// addAppliers replays once more with each of the other appliers, which then applies every release.
// A finding that several show is told as the one that rates it worst tells it.
func (r runner) addAppliers(ctx context.Context, s *scenario.Scenario, merged *finding.Report) error {
	names, shownBy := []string{appliersOf(merged)}, map[string][]string{}
	note := func(report *finding.Report, name string) {
		for _, f := range report.Findings {
			shownBy[f.Key] = append(shownBy[f.Key], name)
		}
	}
	note(merged, names[0])
	for _, name := range r.options.Also {
		if slices.Contains(names, name) {
			continue
		}
		other := r
		other.options.Scenario.Appliers = []string{name}
		report, err := other.reportAnew(ctx, s.History)
		if err != nil {
			return fmt.Errorf("--also %s: %w", name, err)
		}
		note(report, name)
		names = append(names, name)
		merge(merged, report, func(known *finding.Finding, f finding.Finding) {
			if outweighs(&f, known) {
				*known = f
			}
		})
	}
	for i := range merged.Findings {
		if f := &merged.Findings[i]; len(shownBy[f.Key]) < len(names) {
			f.Appliers = shownBy[f.Key]
		}
	}
	if len(names) > 1 {
		merged.Notices = append(merged.Notices, "Also replayed with "+strings.Join(names[1:], ", ")+". A finding that names no applier shows with all.")
	}
	return nil
}

// reportAnew replays a history under the runner's own options.
func (r runner) reportAnew(ctx context.Context, h *history.History) (*finding.Report, error) {
	s, err := scenario.New(ctx, h, r.options.Scenario)
	if err != nil {
		return nil, err
	}
	return r.reportInstallable(ctx, s)
}

// appliersOf names the applier of a run, or those that it hands over between.
func appliersOf(report *finding.Report) string {
	var names []string
	for _, span := range report.Appliers {
		names = append(names, span.Name)
	}
	return strings.Join(names, " then ")
}
