package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/sim/scenario"
	"github.com/vestige-k8s/vestige/internal/source/gitops"
)

// env is what the scenario will render a revision with.
func (c *gate) env(r *gitops.Revision) history.Env {
	given := c.options.Scenario
	return history.Env{
		Name: r.ReleaseName, Namespace: r.Namespace, Values: r.Values, KubeVersion: cmp.Or(append(slices.Clone(given.KubeVersions), r.KubeVersion)...),
		APIVersions: slices.Concat(given.APIVersions, c.target.APIVersions, c.apiVersions), SkipSchema: r.SkipSchema,
	}
}

// scenarioOf returns the one route that takes the revisions in turn.
func (c *gate) scenarioOf(ctx context.Context, route []*gitops.Revision) (*scenario.Scenario, error) {
	h, last := &history.History{}, route[len(route)-1]
	for _, r := range route {
		h.Releases = append(h.Releases, r.Release)
	}
	options := c.options.Scenario
	options.ReleaseName, options.Namespace, options.APIVersions, options.SkipUnrendered = last.ReleaseName, last.Namespace, c.env(last).APIVersions, true
	options.Adjust = func(o *scenario.Operation, settings scenario.Options) (string, scenario.Options) {
		i := slices.Index(h.Releases, o.Release)
		r, given := route[i], settings.ArgoCD.SyncOptions
		o.ReleaseName, o.Namespace, o.Values, o.KubeVersion, o.ReuseValues = r.ReleaseName, r.Namespace, r.Values, c.env(r).KubeVersion, r.ReuseValues
		o.SkipSchema = r.SkipSchema
		settings.Prune, settings.Flux, settings.ArgoCD = settings.Prune || r.Prune, r.Flux, r.ArgoCD
		settings.ArgoCD.SyncOptions = slices.Concat(given, r.ArgoCD.SyncOptions)
		if i > 0 && route[i-1].ID.Name != r.ID.Name {
			// What an Application of another name deployed goes only with that Application.
			settings.Prune = route[i-1].Cascades
		}
		return string(r.Tool), settings
	}
	s, err := scenario.New(ctx, h, options)
	if err != nil {
		return nil, err
	}
	paths := slices.DeleteFunc(s.Routes.Paths, func(path string) bool { return path != scenario.FailedPath && path != scenario.RollbackPath })
	s.Routes = scenario.Along(s.Operations)
	s.Routes.Paths = paths
	if n := len(s.Operations); n > 1 && (options.NewOnly == nil || *options.NewOnly) {
		s.Routes.Released = scenario.Along(s.Operations[:n-1])
	}
	return s, nil
}

// replayRoute reports on a route, whose last revision may not render.
func (c *gate) replayRoute(ctx context.Context, r runner, route ...*gitops.Revision) (*finding.Report, error) {
	n, last := len(route), route[len(route)-1]
	_, fault := last.Release.Render(c.env(last))
	if fault == nil {
		s, err := c.scenarioOf(ctx, route)
		if err != nil {
			return nil, err
		}
		if len(s.Unrendered) > 0 && len(s.Operations) == 1 {
			return nil, fmt.Errorf("no earlier commit of it can be installed: %w", s.Unrendered[len(s.Unrendered)-1].Err)
		}
		report, err := r.reportAll(ctx, s)
		for _, u := range s.Unrendered {
			if err == nil {
				report.Notices = append(report.Notices, fmt.Sprintf("%s: left out, as it cannot be installed: %s: %s.", c.subject(), u.Release.Name, u.Err))
			}
		}
		return report, err
	}
	// What is unread may be just what the chart asks for.
	if n == 1 || len(last.Unread) > 0 || errors.Is(fault, history.ErrNoDependency) {
		return nil, fmt.Errorf("the chart does not render: %w", fault)
	}
	s, err := c.scenarioOf(ctx, route[n-2:n-1])
	if err != nil {
		return nil, err
	}
	to := *s.Operations[0]
	to.Release, to.Values, to.ReleaseName, to.Namespace, to.KubeVersion = last.Release, last.Values, last.ReleaseName, last.Namespace, c.env(last).KubeVersion
	to.SkipSchema = false
	return r.reportRefused(ctx, &scenario.RefusedError{Scenario: s, From: s.Operations[0], To: &to, Err: fault})
}

// judge replays the whole route, and retells the findings for those who deploy the chart.
func (c *gate) judge(ctx context.Context) (*finding.Report, error) {
	report, err := c.replayRoute(ctx, c.runner, append(slices.Clone(c.past), c.target)...)
	if err != nil {
		return nil, err
	}
	for i, f := range report.Findings {
		// Whatever an earlier hop did has happened.
		isPast := slices.ContainsFunc(c.past, func(r *gitops.Revision) bool { return r.Release.Name == f.At }) && f.Hop() != "rollback"
		if newOnly := c.options.Scenario.NewOnly; isPast && isHarm(&f) && f.Suppressed == nil && (newOnly == nil || *newOnly) {
			report.Findings[i].Suppressed = &finding.Suppression{By: finding.AlreadyReleased, Reason: "already in " + f.At}
		}
	}
	b := blame{gate: c, undone: map[string]*finding.Report{}}
	if c.before() != nil && slices.ContainsFunc(report.Findings, func(f finding.Finding) bool { return counts(&f) || isHarm(&f) }) {
		b.hop = c.trial(ctx, c.before(), c.target)
		b.reopenRepeated(report)
		b.spareReverts(ctx, report)
	}
	for i := range report.Findings {
		b.retell(ctx, &report.Findings[i])
	}
	return report, nil
}

// trial replays one hop by itself, to compare with; nil if it cannot be replayed.
func (c *gate) trial(ctx context.Context, from, to *gitops.Revision) *finding.Report {
	report, _ := c.replayRoute(ctx, runner{options: c.options}, from, to)
	return report
}

func counts(f *finding.Finding) bool { return f.Suppressed == nil && f.Severity != finding.Info }

// isHarm reports whether a finding stops an upgrade or costs data, each time that it comes.
func isHarm(f *finding.Finding) bool {
	return f.Type == finding.UpgradeBlocked || f.Type == finding.DataLoss || f.Type == "data-stranded"
}

// like returns the report's finding of the same kind about the same field; nil if there is none.
func like(report *finding.Report, f *finding.Finding) *finding.Finding {
	if report == nil {
		return nil
	}
	i := slices.IndexFunc(report.Findings, func(other finding.Finding) bool {
		return other.Type == f.Type && other.ID == f.ID && slices.Equal(other.Path, f.Path)
	})
	if i < 0 {
		return nil
	}
	return &report.Findings[i]
}
