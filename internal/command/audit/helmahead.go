package audit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/vestige-k8s/vestige/internal/check/rule"
	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver/builtin"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver/validation"
	"github.com/vestige-k8s/vestige/internal/sim/applier"
	helmtool "github.com/vestige-k8s/vestige/internal/sim/applier/helm"
	"github.com/vestige-k8s/vestige/internal/sim/explore"
	"github.com/vestige-k8s/vestige/internal/sim/removal"
	"github.com/vestige-k8s/vestige/internal/sim/replay"
	"github.com/vestige-k8s/vestige/internal/sim/scenario"
	"github.com/vestige-k8s/vestige/internal/source/chart"
)

// lookAheadOf reports what the next revision would do to a Helm release. The upgrade is nil if it cannot be followed.
func (a *auditor) lookAheadOf(ctx context.Context, in *install) (u *upgrade, err error) {
	r, known := in.helm, len(a.report.Findings)
	n := r.next
	if !a.snapshot.Live && len(n.lookups) > 0 {
		r.renderNext(func(query object.ID) ([]object.Object, error) {
			found, err := a.lookupInDump(r, query)
			a.options.hideLookedUp(found)
			return found, err
		})
	}
	for _, lookup := range n.unanswered {
		if a.snapshot.Live || n.err != nil {
			a.unread(lookup.What, lookup.Why)
		} else {
			a.unknown(lookup.What, lookup.Why)
		}
	}
	a.addPending(in)
	if n.err == nil {
		u, err = a.upgradeOf(in)
	} else if len(n.unanswered) == 0 {
		f := a.refusal(r, r.id(), "template", strings.TrimSuffix(n.op.Locate(n.err).Error(), history.ValuesAdvice))
		f.Cause.Why, f.Fix.Summary = "Helm renders the chart first, and changes nothing if that fails.", "Change your values as the error asks, or choose another version of the chart."
		if a.options.Replay.ReuseValues {
			f.Fix.Summary += " --reuse-values leaves out the new chart's defaults, so try --reset-then-reuse-values."
		}
		a.report.Findings = append(a.report.Findings, f)
	}
	if u != nil {
		err = a.addUpgrade(ctx, u)
	}
	if wrong, isWrong := errors.AsType[*builtin.TypeError](err); isWrong {
		f := a.refusal(r, r.id(), wrong.Path.String(), err.Error())
		f.Cause.Why, f.Fix.Summary = whyInvalid, mendInvalid
		a.report.Findings, u, err = append(a.report.Findings, f), nil, nil
	} else if u != nil && err == nil {
		a.report.Findings = append(a.report.Findings[:known], a.onThisCluster(r, u, a.report.Findings[known:])...)
		err = a.addIgnoredValues(ctx, r, u)
	}
	for i := known; i < len(a.report.Findings); i++ {
		a.report.Findings[i].Install = in.String()
	}
	return u, err
}

// refusal is one that the engine does not see. Reason tells it from the object's others.
func (a *auditor) refusal(r *helmRelease, id object.ID, reason, message string) finding.Finding {
	rule, at := a.rules[string(finding.UpgradeBlocked)], r.next.op.Name
	return finding.Finding{
		Key: finding.NewKey(rule.ID, id.Group, id.Kind, id.Namespace, id.Name, reason, at), Type: finding.UpgradeBlocked, Rule: rule.ID,
		Severity: rule.Severity, ID: id, At: at, Error: message,
	}
}

// addPending leaves out a release of Flux's, as its controller unlocks that.
func (a *auditor) addPending(in *install) {
	r := in.helm
	if r.deployed == nil || in.Tool == finding.Flux {
		return
	}
	if status := r.revisions[0].Status; strings.HasPrefix(status, "pending") || status == "uninstalling" {
		f := a.refusal(r, r.id(), "", "another operation (install/upgrade/rollback) is in progress")
		f.Cause, f.Fix = finding.Cause{Summary: "Its newest revision is " + status + ".", Why: a.rules[rule.ReleaseStuck].Why}, a.stuck(in)[0].Fix
		a.report.Findings = append(a.report.Findings, f)
	}
}

// serverSide follows the newest record, whatever its status.
func (a *auditor) serverSide(r *helmRelease) bool {
	if asked := a.options.Replay.Helm.ServerSide; asked != nil {
		return *asked
	}
	return r.deployed == nil || r.revisions[0].ServerSide
}

// upgradeOf returns the hop from the revision that Helm starts from. Its past has the failed revisions since.
func (a *auditor) upgradeOf(in *install) (*upgrade, error) {
	r, options, base := in.helm, a.options.Replay, in.helm.base()
	s := r.site
	s.History, s.ImageUsers = &history.History{}, options.ImageUsers
	var failure error
	add := func(release history.Release, manifests []history.Manifest, attempt applier.Attempt, tool string) {
		release.Template, release.Manifests = nil, manifests
		op := &scenario.Operation{Release: &release, Attempt: attempt, KubeVersion: r.next.op.KubeVersion}
		if in.Tool == finding.Flux {
			tool = helmtool.Flux
		}
		s.History.Releases = append(s.History.Releases, op.Release)
		failure = cmp.Or(failure, s.Add(op, tool, options))
	}
	own, foreign := a.liveCRDs(r)
	next, tool := applier.Attempt{}, helmtool.V3
	if a.serverSide(r) {
		tool = helmtool.V4
	}
	options.Helm = applier.Helm{}
	if base == nil {
		next.Verb = applier.Install
		add(history.Release{Name: "nothing", Format: history.Chart}, slices.Concat(own, foreign), applier.Attempt{}, tool)
	}
	for _, rev := range r.sinceBase() {
		options.Flux.InstallServerSide = new(r.revisions[0].ServerSide)
		add(history.Release{Name: rev.Version, Format: history.Chart, ChartName: rev.Chart, ChartVersion: rev.Version},
			slices.Concat(own, foreign, rev.manifests), applier.Attempt{Failed: rev != base}, toolOf(rev.HelmRevision))
	}
	options.Helm = a.options.Replay.Helm
	options.Helm.ServerSide = new(a.serverSide(r))
	target := *r.next.op.Release
	target.Unread = slices.Concat(target.Unread, r.next.rendering.Unread)
	add(target, nil, next, tool)
	// The engine would render it for an install too, and without this cluster's answers.
	s.Operations.Last().Template = fixedTemplate{&history.Rendering{Manifests: slices.Concat(foreign, r.next.rendering.Manifests), Oversize: r.next.rendering.Oversize, Static: true}}
	if failure != nil {
		return nil, failure
	}
	engine, err := replay.New(&s)
	if err != nil {
		return nil, err
	}
	route := scenario.Route{s.Operations[0], s.Operations.Last()}
	past := scenario.Along(s.Operations)
	past.Births = route[:1]
	return &upgrade{engine: engine, target: route[1], route: route, past: past, recorded: true}, nil
}

// fixedTemplate renders the same on every cluster.
type fixedTemplate struct{ rendering *history.Rendering }

func (t fixedTemplate) Render(history.Env) (*history.Rendering, error) { return t.rendering, nil }

// liveCRDs returns, as files of crds/, the cluster's CRDs that no stored manifest has: the
// target's own with the versions that the cluster has, and those of other software that the release uses.
func (a *auditor) liveCRDs(r *helmRelease) (own, foreign []history.Manifest) {
	used := map[object.ID]bool{}
	for _, rev := range append(r.sinceBase(), &revision{shipped: r.next.shipped}) {
		for id := range rev.shipped {
			if crd, isCustom := a.comparer.scopes.CRD(id); isCustom {
				used[crd] = true
			} else if id.IsCRD() {
				used[id] = true
			}
		}
	}
	for _, id := range slices.SortedFunc(maps.Keys(used), object.ID.Compare) {
		live, m := a.snapshot.Objects[id], history.Last(r.next.shipped[id])
		switch {
		case !a.snapshot.Whole(id) || r.ships(id):
		case m.Object == nil:
			m.Role, m.Object = history.ChartCRD, object.Object{"apiVersion": live["apiVersion"], "kind": live["kind"], "spec": live["spec"]}.With(id.Name, "metadata", "name")
			foreign = append(foreign, m)
		case m.Role == history.ChartCRD:
			m.Object = m.Object.With(live.Get("spec", "versions"), "spec", "versions")
			own = append(own, m)
		}
	}
	return own, foreign
}

// onThisCluster turns what is found about a fresh install into what this upgrade meets, and adds the kinds that the server lacks.
func (a *auditor) onThisCluster(r *helmRelease, u *upgrade, found []finding.Finding) (kept []finding.Finding) {
	verb, refused := applier.Upgrade, map[object.ID]bool{}
	if r.deployed == nil {
		verb = applier.Install
	}
	isSent := func(m history.Manifest) bool { return m.Object != nil && u.target.Tool.Phase(m, verb) != applier.Never }
	for _, f := range found {
		refused[f.ID] = refused[f.ID] || f.Error != ""
	}
	if base := r.base(); base != nil {
		for _, stored := range a.storedAPIs(r, base) {
			if m := history.Last(base.shipped[stored.ID]); !refused[stored.ID] && a.fateOf(stored.ID, m.Object.APIVersion()) == removed {
				f := a.refusal(r, stored.ID, "stored", applier.UnreadableRecord(m.Object).Message)
				f.Cause.Why, f.Fix = stored.Cause.Why, stored.Fix
				refused[f.ID], kept = true, append(kept, f)
			}
		}
	}
	for _, id := range slices.SortedFunc(maps.Keys(r.next.shipped), object.ID.Compare) {
		m := history.Last(r.next.shipped[id])
		if refused[id] || !isSent(m) || a.fateOf(id, m.Object.APIVersion()) != removed || definesFirst(r.next.shipped, m, isSent) {
			continue
		}
		f := a.refusal(r, id, "apiVersion", fmt.Sprintf("no matches for kind %q in version %q; ensure CRDs are installed first", id.Kind, m.Object.APIVersion()))
		f.Cause.Why = "Helm looks up the kind of every object before it writes any, and this server lacks one."
		f.Fix.Summary = "Install the CRD first, or set the chart's values so that it leaves this object out or uses an API version that is served."
		refused[id], kept = true, append(kept, f)
	}
	for _, f := range found {
		why, isInvalid := strings.CutPrefix(f.Message, rule.RefusedAtInstall)
		switch {
		case f.Type != "install-blocked" || f.ID == r.id():
		case isInvalid && !refused[f.ID] && isSent(history.Last(r.next.shipped[f.ID])):
			f.Type, f.Rule, f.Error, f.Message = finding.UpgradeBlocked, string(finding.UpgradeBlocked), why, ""
			f.Cause.Summary, f.Cause.Why = strings.TrimSpace(strings.TrimSuffix(f.Cause.Summary, f.Cause.Why)), whyInvalid
			f.Fix = finding.Fix{Summary: mendInvalid}
		case isInvalid || verb != applier.Install:
			continue
		}
		refused[f.ID], kept = refused[f.ID] || f.Error != "", append(kept, f)
	}
	for _, id := range slices.SortedFunc(maps.Keys(r.next.shipped), object.ID.Compare) {
		m := history.Last(r.next.shipped[id])
		if refused[id] || !isSent(m) {
			continue
		}
		if path, message := a.ownFault(u, m.Object, a.serverSide(r)); message != "" {
			f := a.hopFinding(u, finding.UpgradeBlocked, id, u.target.Name, path)
			f.Error, f.Cause.Why, f.Fix.Summary = message, whyInvalid, mendInvalid
			kept = append(kept, f)
		}
	}
	return kept
}

// ownFault finds what the model lets pass, as no history causes it: a value or a field that the server never takes.
func (a *auditor) ownFault(u *upgrade, manifest object.Object, serverSide bool) (object.Path, string) {
	id, model := manifest.ID(), &a.comparer.model
	var crd object.Object
	if name, isCustom := a.comparer.scopes.CRD(id); isCustom && a.snapshot.Whole(name) {
		crd = u.after[name]
	}
	if path := model.Undeclared(crd, manifest); path != nil && serverSide {
		return path, "failed to create typed patch object: ." + path.String() + ": field not declared in schema"
	}
	faultsOf := func(o object.Object) []validation.Fault {
		if o == nil {
			return nil
		}
		_, faults := model.Misfits(crd, o)
		return append(faults, validation.Values(o)...)
	}
	// A server that holds the same already lets it stay.
	had := faultsOf(u.before[id])
	for _, fault := range faultsOf(removal.NewVersion(model, id, manifest.APIVersion(), manifest, nil).Stored) {
		if !fault.Among(had) {
			return fault.At, fault.Error.Error()
		}
	}
	return nil, ""
}

const (
	whyInvalid  = "The API server refuses the object as the chart renders it."
	mendInvalid = "Change the value behind that field, or choose another version of the chart."
)

// definesFirst reports whether the same command creates an object's CRD before it looks the kind up, as it does a hook's last.
func definesFirst(all shipped, m history.Manifest, isSent func(history.Manifest) bool) bool {
	for id, manifests := range all {
		crd := history.Last(manifests)
		if id.IsCRD() && m.Object.ID().Is(crd.Object.Text("spec", "group"), crd.Object.Text("spec", "names", "kind")) {
			return isSent(crd) && (crd.Role == history.ChartCRD || m.Role == history.Hook)
		}
	}
	return false
}

// addIgnoredValues sets the target against the chart that the record holds.
func (a *auditor) addIgnoredValues(ctx context.Context, r *helmRelease, u *upgrade) error {
	base, to := r.base(), *r.next.op
	to.Tool = u.target.Tool
	if base == nil || len(to.Values) == 0 || len(base.Values()) == 0 {
		return nil
	}
	installed, err := chart.FromRecord(base.RecordedChart(), to.Release)
	if err != nil {
		a.unknown("which values of "+r.revisions.Name()+" the new chart stops reading", err.Error())
		return nil
	}
	from := &scenario.Operation{Release: installed, Values: history.Values(base.Values()), SkipSchema: true, KubeVersion: to.KubeVersion, Tool: u.route[0].Tool}
	found, err := explore.CheckValues(ctx, &r.site, from, &to)
	for _, f := range found {
		if f.Type == finding.ValueIgnored {
			f.Rule, f.BornIn, f.Location = string(f.Type), nil, nil
			a.report.Findings = append(a.report.Findings, f.Finding)
		}
	}
	return err
}
