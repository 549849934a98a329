package audit

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/vestige-k8s/vestige/internal/check/rule"
	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/ownership"
	"github.com/vestige-k8s/vestige/internal/core/snapshot"
	"github.com/vestige-k8s/vestige/internal/core/words"
	"github.com/vestige-k8s/vestige/internal/sim/scenario"
)

// Preflight reports only what Helm's own upgrade of Options.Release to a chart would do, and reads no more than that needs.
func Preflight(ctx context.Context, read Reader, target *history.Release, o *Options) (*finding.Report, error) {
	var r *helmRelease
	o.only = o.Release.Namespace
	s, err := read(snapshot.Options{Namespaces: []string{o.only}, Release: o.Release.Name, Revise: func(records *snapshot.Snapshot) (keep snapshot.Options, err error) {
		keep, r = newKeep(), o.namedRelease(records)
		o.releases = []*helmRelease{r}
		if r.readable() || r.deployed == nil {
			err = o.planNext(ctx, &keep, r, target, records.Server)
		}
		o.keepReleases(&keep)
		keep.Release = o.Release.Name
		return keep, err
	}})
	if err != nil {
		return nil, err
	}
	o.Mask.AddCluster(slices.Collect(maps.Values(s.Objects))...)
	a := newAuditor(s, *o)
	a.comparer = newComparer(s)
	a.report.Upgrade = &finding.Upgrade{Release: r.site.Name, Namespace: r.site.Namespace, Chart: target.ChartName, To: target.Name, ServerSide: a.serverSide(r)}
	if why := a.whyUnread(r); why != "" {
		a.unread("the Helm release "+o.only+"/"+o.Release.Name, why)
	} else {
		err = a.preflight(ctx, r)
	}
	a.advise()
	a.report.Upgrade.Refused = slices.ContainsFunc(a.report.Findings, func(f finding.Finding) bool {
		// A hook that cannot start fails the command, though no request is refused.
		return f.Error != "" || f.Type == finding.UpgradeBlocked && !f.Uncertain && history.Last(r.next.shipped[f.ID]).Role == history.Hook
	})
	a.report.Normalize()
	return a.report, err
}

// namedRelease returns one without revisions if none is recorded.
func (o *Options) namedRelease(records *snapshot.Snapshot) *helmRelease {
	for _, revisions := range records.HelmReleases() {
		if revisions[0].Release == o.Release.Name && revisions[0].Storage == o.only {
			return newHelmRelease(revisions, records.Server)
		}
	}
	return &helmRelease{site: scenario.Scenario{Name: o.Release.Name, Namespace: o.only, ClusterScoped: records.ClusterScoped}}
}

func (a *auditor) whyUnread(r *helmRelease) string {
	switch {
	case r.err != nil:
		return "its records cannot be read; a must-gather blanks them"
	case len(r.revisions) > 0:
		return ""
	case !a.seesSecrets():
		return "its records are Secrets, which cannot be listed; " + widerRole
	case !a.snapshot.Complete("", "Secret", a.options.only):
		return "the dump holds none of its records; check the name and --namespace, and add the namespace's Secrets to the dump"
	case !a.options.Install:
		return "there is no such release; check the name and --namespace, or pass --install"
	}
	return ""
}

func (a *auditor) preflight(ctx context.Context, r *helmRelease) error {
	pods, err := a.podAdmission()
	if err != nil {
		return err
	}
	a.cluster = &rule.Cluster{Objects: a.snapshot.Objects, Pods: pods, Gone: a.snapshot.Gone, Snapshot: a.snapshot}
	a.observed = observe(a.cluster)
	a.noteGaps()
	in := &install{Install: finding.Install{Name: r.site.Name, Namespace: r.site.Namespace, Tool: finding.Helm}, helm: r}
	a.addStartRefusals(r)
	u, err := a.lookAheadOf(ctx, in)
	summary := a.report.Upgrade
	if base := r.base(); base != nil {
		summary.From = base.Version
		a.noteOtherTool(base)
		a.noteDroppedValues(base, r.next.op.Values)
	}
	if len(a.report.Findings) > 0 {
		a.options.hide(r)
	}
	if u == nil || err != nil {
		return err
	}
	for _, id := range slices.SortedFunc(maps.Keys(u.wanted), object.ID.Compare) {
		switch m := history.Last(r.next.shipped[id]); {
		case m.Role == history.Hook:
		case u.before[id] == nil && u.after[id] != nil && m.Object != nil:
			summary.Creates = append(summary.Creates, id)
		case u.before[id] != nil && u.after[id] == nil:
			summary.Deletes = append(summary.Deletes, id)
		}
	}
	return nil
}

// addStartRefusals reports what stops the command as a whole.
func (a *auditor) addStartRefusals(r *helmRelease) {
	add := func(id object.ID, reason, message, why string, fix finding.Fix) {
		f := a.refusal(r, id, reason, message)
		f.Install, f.Cause.Why, f.Fix = r.site.Namespace+"/"+r.site.Name, why, fix
		a.report.Findings = append(a.report.Findings, f)
	}
	switch namespace := object.NamespaceID(r.site.Namespace); {
	case r.deployed == nil && !a.options.Install:
		add(r.id(), "uninstalled", fmt.Sprintf("%q has no deployed releases", r.site.Name), "The release was uninstalled, and only its history is kept.", finding.Fix{Summary: "Add --install."})
	case r.deployed == nil && !a.options.CreateNamespace && a.snapshot.Gone(namespace):
		add(namespace, "", fmt.Sprintf("namespaces %q not found", namespace.Name), "Helm keeps its record in the release's namespace.", finding.Fix{Summary: "Add --create-namespace."})
	case a.options.Replay.Helm.ForceReplace && a.serverSide(r) && r.deployed != nil:
		add(r.id(), "force-replace", "invalid operation: cannot use server-side apply and force replace together", "Helm 4 replaces objects only client-side.",
			finding.Fix{Summary: "Leave out --force-replace, or add --server-side=false."})
	case a.options.Replay.Helm.ForceConflicts && !a.serverSide(r) && r.deployed != nil:
		add(r.id(), "force-conflicts", "invalid client update option(s): forceConflicts enabled when serverSideApply disabled", "Helm 4 forces conflicts only server-side, and this release is applied client-side.",
			finding.Fix{Summary: "Leave out --force-conflicts, or add --server-side=true."})
	}
}

// noteOtherTool warns of a controller that keeps the release's objects.
func (a *auditor) noteOtherTool(base *revision) {
	for _, id := range slices.SortedFunc(maps.Keys(base.shipped), object.ID.Compare) {
		mark, synced := ownership.SyncMark(a.snapshot.Objects[id])
		if !synced && ownership.FluxNamespace(a.snapshot.Objects[id]) != "" {
			mark.Tool, synced = finding.Flux, true
		}
		if synced {
			a.notice(fmt.Sprintf("%s is kept by %s now, which may undo what helm upgrade does.", id, mark.Tool))
			return
		}
	}
}

// noteDroppedValues names the keys that the installed revision was given and the next is not.
func (a *auditor) noteDroppedValues(base *revision, next history.Values) {
	var dropped []string
	var walk func(path object.Path, value any)
	walk = func(path object.Path, value any) {
		if _, kept := object.Object(next).At(path); !kept && value != nil && len(path) > 0 {
			dropped = append(dropped, path.String())
		} else if inner, isMap := value.(map[string]any); isMap {
			for key := range inner {
				walk(path.Child(key), inner[key])
			}
		}
	}
	walk(nil, map[string]any(base.Values()))
	if slices.Sort(dropped); len(dropped) > 0 && !a.options.Upgrade.ResetValues {
		const listed = 8
		a.notice("The release was given " + words.List(dropped, listed) + ", and this upgrade is not, so the chart's defaults return. --reset-then-reuse-values keeps them.")
	}
}
