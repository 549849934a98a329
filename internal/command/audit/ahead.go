package audit

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity/ocp"
	"github.com/vestige-k8s/vestige/internal/check/rule"
	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver"
	"github.com/vestige-k8s/vestige/internal/sim/replay"
	"github.com/vestige-k8s/vestige/internal/sim/scenario"
)

// upgrade is the cluster before and after the hops to the release that --to names.
type upgrade struct {
	engine *replay.Engine
	target *scenario.Operation
	// route starts with the operation that made the live objects. Past has it after all else that is known to have led to them.
	route scenario.Route
	past  *scenario.Routes
	// converges means that vestige apply is the tool.
	converges bool
	// recorded means that the route starts with a stored manifest, which has the real values of Secrets.
	recorded      bool
	before, after object.Set
	// assumed marks the objects that were not read, and are taken to be as a fresh install has them.
	assumed map[object.ID]bool
	wanted  map[object.ID]string
}

// lookAhead reports what the upgrade to Replay.To would refuse, lose, break or leave.
func (a *auditor) lookAhead(ctx context.Context) error {
	if !a.options.looksAhead() || a.engine == nil {
		return nil
	}
	h, from := a.history, a.position(a.current.Name)
	to, err := h.Find(a.options.Replay.To)
	switch {
	case err != nil:
		return fmt.Errorf("--to: %w", err)
	case to < from:
		return fmt.Errorf("--to: the cluster is already at %s, which is newer than %s", a.current, h.Releases[to].Name)
	case to == from:
		a.notice("The cluster is already at " + a.current.Name + ", so there is no upgrade to look ahead to.")
		return nil
	}
	operations := a.options.Scenario.Operations
	u := &upgrade{engine: a.engine, converges: a.converging != nil, target: operations[to], route: scenario.Route{a.current, operations[to]}}
	if u.target.Format == history.Payload || slices.Equal(a.options.Replay.Paths, []string{"chain"}) {
		u.route = operations[from : to+1]
	}
	u.past = scenario.Along(u.route)
	if s := a.snapshot; s.Live && u.target.Format == history.Chart && a.past.tool == "" && len(a.options.Replay.Appliers) == 0 &&
		!s.Complete("", "Secret", a.options.Replay.Namespace) {
		a.unread("Helm's Secrets in "+a.options.Replay.Namespace, "they say how the upgrade would be applied; allow them to be listed, or pass --applier")
	}
	known := len(a.report.Findings)
	err = a.addUpgrade(ctx, u)
	a.noteUpgrade(u.route[0].Name, u.target.Name, known)
	return err
}

// noteUpgrade counts the findings after the first known.
func (a *auditor) noteUpgrade(from, to string, known int) {
	a.notice(fmt.Sprintf("Findings about the upgrade from %s to %s: %d.", from, to, len(a.report.Findings)-known))
}

// addUpgrade takes the live objects along the route, with every hop rule.
func (a *auditor) addUpgrade(ctx context.Context, u *upgrade) error {
	unread, _ := u.engine.Scenario().Unread(u.target)
	a.report.Unread = append(a.report.Unread, unread...)
	if err := a.startUpgrade(ctx, u); err != nil {
		return err
	}
	outcome, err := a.advance(ctx, u)
	if err != nil {
		return err
	}
	u.after = outcome.Objects
	if err := a.addRefusals(u, outcome); err != nil {
		return err
	}
	if err := a.addBreakage(ctx, u, outcome.Objects); err != nil {
		return err
	}
	if err := a.addLeftovers(ctx, u, outcome.Objects); err != nil {
		return err
	}
	a.report.Unknown = append(a.report.Unknown, outcome.Unknown...)
	return nil
}

// startUpgrade takes the live objects, and fills in from a fresh install what the snapshot could not have.
func (a *auditor) startUpgrade(ctx context.Context, u *upgrade) error {
	fresh, err := u.engine.Cluster(ctx, u.route[0])
	if err != nil {
		return err
	}
	if u.wanted, err = Wanted(u.engine.Scenario()); err != nil {
		return err
	}
	u.before, u.assumed = maps.Clone(a.snapshot.Objects), map[object.ID]bool{}
	for id := range u.wanted {
		switch model := fresh.Objects[id]; {
		case a.snapshot.Gone(id):
		case a.snapshot.Whole(id) && id.IsSecret() && u.recorded:
			known := []object.Object{model}
			if m := history.Last(u.engine.Shipped(u.target)[id]); m.Object != nil {
				known = append(known, a.comparer.version(u.before[id], m.Object).Stored)
			}
			u.before[id] = a.snapshot.WithSecretValues(u.before[id], known...)
		case a.snapshot.Whole(id) && id.IsSecret():
			u.before[id] = u.before[id].WithAt(object.Path{"data"}, model["data"]).
				WithAt(object.Path{"metadata", "annotations", object.LastApplied}, model.Get("metadata", "annotations", object.LastApplied))
		case a.snapshot.Whole(id):
		// What only an old revision shipped is not read whole, and no hop changes it.
		case model == nil && len(u.engine.Shipped(u.target)[id]) == 0 && a.claimed[id] == nil && u.before[id] != nil:
		case model == nil:
			delete(u.before, id)
		default:
			u.before[id], u.assumed[id] = model, true
		}
	}
	if len(u.assumed) > 0 {
		a.unknown(fmt.Sprintf("what the upgrade does to %d of the release's objects", len(u.assumed)), "they were not read, and are taken to be as a fresh install has them")
	}
	return nil
}

// advance stands in for `vestige apply` with a server-side apply. It never meets
// an invalid merge, as it clears old fields out of the way first.
func (a *auditor) advance(ctx context.Context, u *upgrade) (*replay.Outcome, error) {
	if !u.converges {
		return u.engine.Advance(ctx, u.before, u.route...)
	}
	a.notice("This release is kept by vestige apply, whose --dry-run shows exactly what it would do.")
	var route scenario.Route
	for _, op := range u.route {
		route = append(route, a.converging[op.Release])
	}
	outcome, err := u.engine.Advance(ctx, u.before, route...)
	if err != nil {
		return nil, err
	}
	outcome.Refusals = slices.DeleteFunc(outcome.Refusals, func(r replay.Refusal) bool { return r.Reason == apiserver.Invalid })
	return outcome, nil
}

func (a *auditor) addRefusals(u *upgrade, outcome *replay.Outcome) error {
	for _, r := range outcome.Refusals {
		f := a.hopFinding(u, finding.UpgradeBlocked, r.ID, r.At, r.Path)
		f.Error = r.Message
		if err := u.engine.Explain(&f, r); err != nil {
			return err
		}
		a.attribute(&f)
		a.report.Findings = append(a.report.Findings, f)
	}
	for _, f := range outcome.Findings {
		f.Rule, f.Via = string(f.Type), u.route.Names()
		a.report.Findings = append(a.report.Findings, f)
	}
	for _, loss := range outcome.Lost {
		f := a.hopFinding(u, finding.DataLoss, loss.ID, loss.At, nil)
		if u.recorded && len(u.engine.Shipped(u.target)[loss.ID]) == 0 {
			f.Fix = finding.Fix{
				Summary: "If it is still needed, set the chart's values so that it stays. Otherwise back up its data, or have Helm leave it behind, which the command does.",
				Command: finding.Kubectl("annotate", loss.ID, "--overwrite", "helm.sh/resource-policy=keep"),
			}
		}
		a.report.Findings = append(a.report.Findings, f)
	}
	return nil
}

func (a *auditor) hopFinding(u *upgrade, kind finding.Type, id object.ID, at string, path object.Path) finding.Finding {
	r := a.rules[string(kind)]
	f := finding.Finding{
		Key: finding.NewKey(r.ID, id.Group, id.Kind, id.Namespace, id.Name, path.String(), at), Type: kind, Rule: r.ID,
		Severity: r.Severity, ID: id, Path: path, At: at, Via: u.route.Names(), Uncertain: u.assumed[id],
		Cause: finding.Cause{Summary: "Dropped in " + at + ".", Why: r.Why}, Fix: finding.Fix{Summary: r.Fix},
	}
	hop := 1 + slices.IndexFunc(u.route[1:], func(op *scenario.Operation) bool { return op.Name == at })
	if manifests := u.engine.Shipped(u.route[hop])[id]; len(manifests) > 0 {
		line, _ := history.Last(manifests).Locate(path)
		f.Cause.Changed = &finding.Source{Release: at, Position: line}
		f.Cause.Summary = fmt.Sprintf("Brought about by %s (%s).", at, line)
	}
	return f
}

// addBreakage reports the rules that hold after the upgrade and not before it.
func (a *auditor) addBreakage(ctx context.Context, u *upgrade, after object.Set) error {
	fresh, err := u.engine.Cluster(ctx, u.target)
	if err != nil {
		return err
	}
	freshHits := a.judge(u, fresh.Objects, true)
	for _, hit := range rule.Introduced(a.judge(u, u.before, false), a.judge(u, after, true)) {
		onFresh := slices.ContainsFunc(freshHits, func(other rule.Hit) bool { return other.Key() == hit.Key() })
		// What a fresh install seems to share, a payload's operators or the image's own user most likely resolve.
		if onFresh && (!hit.Certain || u.target.Format == history.Payload) {
			continue
		}
		if hit.Rule == rule.PodRefused && a.doubt(hit) != "" {
			a.unknown("whether the pods of "+hit.Subject.String()+" start after the upgrade", a.doubt(hit))
			continue
		}
		hit.Detail += " at " + u.target.Name
		hit.Message = "after the upgrade to " + u.target.Name + ", " + hit.Message
		f := a.finding(hit)
		f.At, f.Via, f.Fix.Command, f.Fix.ReadOnly = u.target.Name, u.route.Names(), "", false
		a.report.Findings = append(a.report.Findings, f)
	}
	return nil
}

func (a *auditor) judge(u *upgrade, objects object.Set, upgraded bool) []rule.Hit {
	c := &rule.Cluster{Objects: objects, Pods: a.cluster.Pods, Gone: func(id object.ID) bool {
		// Anything else that is absent may be made by an operator, once the release needs it.
		return u.before[id] != nil || u.wanted[id] != "" && a.snapshot.Gone(id)
	}}
	if release, err := ocp.Parse(u.target.Name); upgraded && err == nil && u.target.Format == history.Payload {
		c.Pods.Born, c.Pods.Release = cmp.Or(c.Pods.Born, c.Pods.Release), release
	}
	for id := range objects {
		if !id.Is("", "Pod") || u.wanted[id] != "" {
			c.Only = append(c.Only, id)
		}
	}
	return rule.Run(c, rule.ForChanges()...)
}
