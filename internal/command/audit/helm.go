package audit

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/vestige-k8s/vestige/internal/check/rule"
	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/ownership"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver/builtin"
	"github.com/vestige-k8s/vestige/internal/sim/applier"
	"github.com/vestige-k8s/vestige/internal/sim/applier/helm/hook"
)

const whyHelmLeaves = "Helm removes only what the revision that it upgrades from held, and so not what a failed revision, a hook or the server added."

// examineHelm compares a release with its stored manifest. The older revisions are read only if something differs.
func (a *auditor) examineHelm(ctx context.Context, in *install) error {
	r := in.helm
	in.add(a.stuck(in)...)
	if !r.readable() {
		return nil
	}
	in.add(a.storedAPIs(r, r.deployed)...)
	differences, gone := a.compareHelm(in)
	strays := a.straysOf(r)
	if len(differences)+len(gone)+len(strays) == 0 && r.chart == nil && !hasInstallHook(r.deployed) {
		return nil
	}
	p, err := r.replayed(a.options.Replay)
	if err != nil {
		return err
	}
	orphans := a.orphans(r, p, strays)
	a.addPredicted(ctx, in, p, orphans)
	for _, id := range slices.SortedFunc(maps.Keys(orphans), object.ID.Compare) {
		in.addNew(orphan(a.snapshot.Objects[id], orphans[id], whyHelmLeaves))
	}
	source := "the manifest of revision " + strconv.Itoa(r.deployed.Number)
	for _, id := range gone {
		f := a.gone(id, source)
		f.Fix = in.restore(&f, nil)
		in.addNew(f)
	}
	for _, d := range differences {
		a.addDifference(in, d, p, source)
	}
	return ctx.Err()
}

// hasInstallHook reports a hook whose object stays as the install made it.
func hasInstallHook(rev *revision) bool {
	return slices.ContainsFunc(rev.manifests, func(m history.Manifest) bool {
		h := hook.Of(m.Object)
		return h != nil && h.Runs(applier.Install) && !h.Runs(applier.Upgrade) && !h.Vanishes()
	})
}

// compareHelm leaves out what a failed or pending revision explains, as release-stuck reports that.
func (a *auditor) compareHelm(in *install) (differences []difference, gone []object.ID) {
	r, unseen := in.helm, 0
	for _, id := range slices.SortedFunc(maps.Keys(r.deployed.shipped), object.ID.Compare) {
		m, live := history.Last(r.deployed.shipped[id]), a.snapshot.Objects[id]
		switch _, synced := ownership.SyncMark(live); {
		case m.Role != history.Regular || m.Object.Name() == "" || synced:
		case a.snapshot.Gone(id):
			dropped := slices.ContainsFunc(r.attempts, func(rev *revision) bool { return len(rev.shipped[id]) == 0 })
			if r.deployed.Succeeded() && !dropped && !runsOnce(id) && a.serves(id) {
				gone = append(gone, id)
			}
		case !a.snapshot.Whole(id):
			unseen++
		case r.deployed.Succeeded():
			found := a.comparer.differences(live, a.comparer.version(live, m.Object), ownership.HelmManagers(live))
			differences = append(differences, slices.DeleteFunc(found, func(d difference) bool { return a.attempted(r, d) })...)
		}
	}
	if unseen > 0 {
		in.unknown = append(in.unknown, finding.Unknown{What: fmt.Sprintf("the drift of %d objects of %s", unseen, in), Why: "they were not read"})
	}
	return differences, gone
}

func (a *auditor) attempted(r *helmRelease, d difference) bool {
	return d.by != byOther && slices.ContainsFunc(r.attempts, func(rev *revision) bool {
		manifests := rev.shipped[d.live.ID()]
		return len(manifests) > 0 && a.comparer.in(d, a.comparer.version(d.live, history.Last(manifests).Object))
	})
}

// straysOf lists the live objects that Helm made, that no release ships, and that may be this one's.
func (a *auditor) straysOf(r *helmRelease) []object.ID {
	return slices.Concat(a.strays[r.revisions.Name()], a.strays[r.site.Namespace], a.strays[""])
}

// orphans finds the release's own among the strays. A hook has no stamp, so only a record shows whose it is.
func (a *auditor) orphans(r *helmRelease, p *recordedReplay, strays []object.ID) map[object.ID]origin {
	orphans := map[object.ID]origin{}
	for _, id := range strays {
		from := p.lastShipped(id, func(history.Manifest) bool { return true })
		_, stamped := ownership.HelmMark(a.snapshot.Objects[id])
		// Where every record is there, a stamp that none explains was copied or is an earlier install's.
		if from.release != "" && from.manifest.Role != history.ChartCRD || stamped && !r.bornKnown() && ownership.Tracked(a.snapshot.Objects[id]) {
			orphans[id] = from
		}
	}
	return orphans
}

// lastShipped returns the newest manifest of an object that passes the test.
func (p *recordedReplay) lastShipped(id object.ID, test func(history.Manifest) bool) origin {
	for _, op := range slices.Backward(p.route) {
		for _, m := range p.engine.Shipped(op)[id] {
			if test(m) {
				return origin{op.String(), m}
			}
		}
	}
	return origin{}
}

// addPredicted reports what a replay of the records predicts and the cluster has. It brings causes and
// consequences; where the model cannot follow a revision, the comparison still finds the differences.
func (a *auditor) addPredicted(ctx context.Context, in *install, p *recordedReplay, orphans map[object.ID]origin) {
	r := in.helm
	if !r.deployed.Succeeded() {
		return
	}
	replayed, err := p.engine.ReportOn(ctx, p.routesTo(p.route[:p.deployed+1]))
	if err != nil {
		in.unknown = append(in.unknown, finding.Unknown{What: "what the residue of " + in.String() + " breaks", Why: "one of its revisions cannot be replayed"})
		return
	}
	in.replayed = replayed
	for _, f := range replayed.Findings {
		_, isOrphan := orphans[f.ID]
		isCRD := p.lastShipped(f.ID, func(m history.Manifest) bool { return m.Role == history.ChartCRD }).release != ""
		_, synced := ownership.SyncMark(a.snapshot.Objects[f.ID])
		switch {
		case f.At != "" || synced || a.cluster.Shows(&f) != rule.Present:
		case f.Type == finding.Orphan && !isOrphan && (!isCRD || a.claimed[f.ID] != nil):
		case f.Type == finding.LeftoverField && slices.ContainsFunc(r.current(), func(rev *revision) bool { return history.Last(rev.shipped[f.ID]).Object.Has(f.Path) }):
		// A Job that has run may have been cleaned up.
		case f.Type == finding.MissingObject && runsOnce(f.ID) && r.chart == nil:
		default:
			redact(&f)
			in.add(a.confirmed(f, a.ruled))
		}
	}
}

// addDifference reports a field that the replay did not predict.
func (a *auditor) addDifference(in *install, d difference, p *recordedReplay, source string) {
	var from origin
	if d.Left != nil && d.by != byOther {
		from = p.lastShipped(d.live.ID(), func(m history.Manifest) bool { return a.comparer.in(d, a.comparer.version(d.live, m.Object)) })
	}
	isBuiltin := builtin.Lookup(d.live.GVK()) != nil
	switch forgotten := d.held && d.Right == nil && isBuiltin && !in.helm.bornKnown(); {
	case from.release != "" || forgotten:
		f := d.rated()
		from.blame(&f, whyHelmLeaves)
		f.WrittenBy, f.Uncertain = ownership.Writers(d.live, d.Path), from.release == ""
		in.addNew(f)
	// Admission or the server has changed what Helm sent.
	case d.by == byTool:
	// With no managers to ask, only a pod template is known to get nothing from controllers.
	case d.by == byNobody && d.Right == nil && (!d.Path.HasPrefix("spec", "template", "spec") || !isBuiltin):
	default:
		f := a.drift(d, source)
		f.Fix = in.restore(&f, &d)
		in.addNew(f)
	}
}

func (a *auditor) stuck(in *install) []finding.Finding {
	r := in.helm
	newest := r.revisions[0]
	f := finding.Finding{Rule: rule.ReleaseStuck, Severity: finding.High, ID: history.ReleaseID(newest.Namespace, newest.Release)}
	attempt := strings.TrimSuffix(fmt.Sprintf("revision %d, of %s", newest.Number, newest.Version), ", of ")
	switch {
	case newest.Status == "failed":
		f.Severity, f.Message = finding.Medium, "its newest revision failed ("+attempt+"), and may have been applied in part"
	case strings.HasPrefix(newest.Status, "pending"), newest.Status == "uninstalling":
		f.Message = fmt.Sprintf("its newest revision is %s (%s), so Helm refuses every upgrade", newest.Status, attempt)
		f.Fix.Summary = "Make sure that no helm command is still at work on it. "
	default:
		return nil
	}
	f.Key = finding.NewKey(f.Rule, f.Group, f.Kind, f.Namespace, f.Name, strings.SplitN(newest.Status, "-", 2)[0])
	f.Cause = finding.Cause{Summary: f.Message, Why: a.rules[f.Rule].Why}
	switch {
	case in.Tool == finding.Flux:
		f.Fix = finding.Fix{Summary: "Mend what its HelmRelease reports, and have Flux try again with flux reconcile helmrelease --force.", Command: r.helm("history"), ReadOnly: true}
	case newest.Status == "uninstalling":
		f.Fix.Summary, f.Fix.Command = f.Fix.Summary+"Then finish the uninstall.", r.helm("uninstall")
	case r.deployed.Succeeded():
		f.Fix.Summary += "Roll back to the last revision that succeeded, and then upgrade again. The rollback deletes what only the newest revision added, claims included."
		f.Fix.Command = r.rollback()
	case newest.Status == "failed":
		f.Fix = finding.Fix{Summary: "No revision has succeeded. Mend the cause, which the command shows, and run helm upgrade again.", Command: r.helm("history"), ReadOnly: true}
	default:
		f.Fix.Summary += "No revision has succeeded, so apply this one again by a rollback to it."
		f.Fix.Command = r.rollback()
	}
	return []finding.Finding{f}
}

// rollback applies the deployed revision's manifest again.
func (r *helmRelease) rollback() string {
	if r.deployed.ServerSide {
		return r.helm("rollback", strconv.Itoa(r.deployed.Number), "--force-conflicts")
	}
	return r.helm("rollback", strconv.Itoa(r.deployed.Number))
}
