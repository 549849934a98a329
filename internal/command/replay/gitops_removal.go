package replay

import (
	"context"
	"fmt"
	"slices"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/source/gitops"
)

// checkRemoval reports the data that goes with an install whose declaration is deleted.
func (c *gate) checkRemoval(ctx context.Context, repository *gitops.Repository, in *gitops.Install) (*finding.Report, error) {
	past := slices.DeleteFunc(slices.Clone(in.Past), func(r *gitops.Revision) bool { return r.Suspended })
	c.complete(past)
	if err := repository.Load(ctx, past); err != nil {
		return nil, err
	}
	c.layValues(past)
	c.chooseRoute(past, in.Cut)
	report := &finding.Report{}
	if before := c.before(); before != nil {
		c.target = before.Uninstalled()
		if lost, err := c.losses(ctx, *in.RemovedAt); err == nil {
			report = lost
		} else {
			c.unread(c.subject(), err.Error())
		}
	}
	report.Unread, report.Notices = append(report.Unread, c.notes.Unread...), c.notes.Notices
	c.label(report)
	report.Installs[0].Status = "removed"
	return report, ctx.Err()
}

// losses replays the uninstall. Helm deletes what its last revision has, and Argo CD also what it never pruned.
func (c *gate) losses(ctx context.Context, line object.Position) (*finding.Report, error) {
	c.options.Scenario.NewOnly, c.options.Scenario.Paths = new(false), nil
	report, err := c.uninstall(ctx, c.before())
	if err != nil {
		return nil, err
	}
	why := "When a HelmRelease is deleted, helm-controller uninstalls its release, and everything in this object goes too."
	keep := "suspend the HelmRelease, or give this object the annotation helm.sh/resource-policy: keep through the chart"
	if c.target.Tool == finding.ArgoCD {
		why = "When an Application with the resources finalizer is deleted, Argo CD deletes what it deployed, and everything in this object goes too."
		keep = "take out the finalizer (in an ApplicationSet, set preserveResourcesOnDeletion), or give this object the sync option Delete=false"
		whole, err := c.uninstall(ctx, c.past...)
		if err != nil {
			return nil, err
		}
		for _, f := range whole.Findings {
			if like(report, &f) == nil {
				f.Timeline, f.Upgraded, f.Fresh = nil, "", ""
				report.Findings = append(report.Findings, f)
			}
		}
	}
	for i := range report.Findings {
		f := &report.Findings[i]
		f.Location, f.ExplainedBy, f.Cause.Why, f.Cause.Summary = &line, nil, why, why
		f.Message = "the removal of " + c.subject() + " deletes it"
		f.Fix = finding.Fix{Summary: "To keep the data, first merge a change of its own: " + keep + ". If the data may go, waive this finding."}
	}
	return report, nil
}

// uninstall reports what is lost when the target follows a route.
func (c *gate) uninstall(ctx context.Context, route ...*gitops.Revision) (*finding.Report, error) {
	s, err := c.scenarioOf(ctx, append(slices.Clone(route), c.target))
	if err != nil {
		return nil, err
	}
	if len(s.Operations) == 1 {
		return nil, fmt.Errorf("no earlier commit of it can be installed: %w", s.Unrendered[len(s.Unrendered)-1].Err)
	}
	report, err := c.report(ctx, s)
	if err != nil {
		return nil, err
	}
	report.Findings = slices.DeleteFunc(report.Findings, func(f finding.Finding) bool { return f.Type != finding.DataLoss || f.At != history.WorkingTreeName })
	// What the deployed revision hides may hold data.
	deployed, err := c.before().Release.Rendered(c.env(c.before()))
	if err == nil {
		report.Unread = append(report.Unread, deployed.UnreadFiles()...)
	}
	return report, err
}
