package replay

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/vestige-k8s/vestige/internal/check/rule"
	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/scenario"
)

// hopHit is a rule's hit on a hop, and the finding that it makes.
type hopHit struct {
	rule.Hit
	finding finding.Finding
}

// checkHop runs rules on a hop of the whole cluster. The others are live objects that no release names.
func (e *Engine) checkHop(previous *scenario.Operation, h *hop, others object.Set, rules []rule.Rule) []finding.Finding {
	var findings []finding.Finding
	for _, hit := range e.hitsOn(previous, h, others, rules) {
		findings = append(findings, hit.finding)
	}
	return findings
}

func (e *Engine) hitsOn(previous *scenario.Operation, h *hop, others object.Set, rules []rule.Rule) (all []hopHit) {
	seen := e.viewOf(previous, h, others)
	for _, r := range rules {
		hits := rule.RunHop(seen, r)
		for _, hit := range hits {
			hit.Fix.Summary = cmp.Or(hit.Fix.Summary, r.Fix)
			f := hopFinding(h, r, hit)
			if f.Fix.Edit != nil && e.mends(h, seen, r, hit, hits) {
				f.Fix.Summary += " " + triedEdit(f.Fix.Edit)
			} else {
				f.Fix.Edit = nil
			}
			all = append(all, hopHit{hit, f})
		}
	}
	return all
}

func triedEdit(edit *finding.Edit) string {
	const longest = 120
	if edit.Op == finding.RemoveField {
		return fmt.Sprintf("Replayed without %s, the upgrade is free of this.", edit.Path)
	}
	return fmt.Sprintf("Replayed with %s set to %s, the upgrade is free of this.", edit.Path, finding.Clip(finding.Text(edit.Value), longest))
}

// hopFinding leaves the path out of the ID, as a condition stays the same when a volume or container is renamed.
func hopFinding(h *hop, r rule.Rule, hit rule.Hit) finding.Finding {
	id := hit.Subject
	f := finding.Finding{
		Key:  finding.NewKey(r.ID, id.Group, id.Kind, id.Namespace, id.Name, hit.Detail),
		Type: cmp.Or(r.Type, finding.Type(r.ID)), Severity: hit.Severity, ID: id, Path: hit.Path, Message: hit.Message, Uncertain: !hit.Certain,
		At: h.op.Name, Cause: finding.Cause{Summary: r.Why, Why: r.Why, Applier: h.op.Owner(h.content.manifests[id]).Traits().Name}, Fix: hit.Fix,
	}
	origin := hit.Origin
	if origin.Path == nil {
		origin = rule.Field{ID: id, Path: hit.Path}
	}
	if line := lineOf(h.op, h.content.manifests[origin.ID], origin.Path); line != nil {
		f.Cause.Changed = &finding.Source{Release: h.op.Name, Position: *line}
		f.Cause.Summary = fmt.Sprintf("Brought about by %s (%s). %s", h.op.Name, line, r.Why)
	}
	return f
}

// lineOf returns the line of a field, or the nearest one. An object without manifests has the release's own.
func lineOf(op *scenario.Operation, manifests []history.Manifest, path object.Path) *object.Position {
	if len(manifests) == 0 {
		return op.Anchor()
	}
	m := history.Last(manifests)
	spellings := object.Spellings(m.Object.ID(), path)
	line, _ := m.Locate(spellings[max(slices.IndexFunc(spellings, m.Object.Has), 0)])
	return &line
}

// checkHops runs the hop rules on the first hop of each birth. The hop into the target from the
// release before it meets them all, and the others those that concern every hop.
func (a *analysis) checkHops(ctx context.Context) error {
	e, p := a.engine, a.plan
	whole := e.newGroup(e.objectIDs())
	var found []hopResult
	routes := p.firstHops()
	last := slices.IndexFunc(routes, func(r scenario.Route) bool { return r[1] == p.target })
	if last < 0 || e.startsToDraw(routes[last][0], p.target) {
		// What is wrong with the target itself shows in an upgrade to the same release.
		routes = append(routes, scenario.Route{p.target, p.target})
	}
	for i, route := range routes {
		rules := slices.DeleteFunc(slices.Clone(e.hopRules), func(r rule.Rule) bool {
			if route[0] == route[1] {
				return last < 0 && !r.Alone || last >= 0 && !r.Drawn
			}
			return i != last && (r.Scope != rule.EveryHop || r.Concerns != nil && !r.Concerns(e.outline(route[0], route[1])))
		})
		if len(rules) == 0 {
			continue
		}
		from, err := e.follow(whole, route[0])
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		h, err := e.hop(whole, from, route[1], false)
		if err != nil {
			return err
		}
		for _, hit := range e.hitsOn(route[0], &h, nil, rules) {
			if route[0] != route[1] || !slices.ContainsFunc(found, func(r hopResult) bool { return r.Key == hit.finding.Key }) {
				found = a.addHit(found, hit, route)
			}
		}
	}
	for _, r := range found {
		a.concludeHit(r)
	}
	return nil
}

// startsToDraw reports whether an object has a random value in one release and none in the one before.
func (e *Engine) startsToDraw(from, to *scenario.Operation) bool {
	for id, manifests := range e.Shipped(to) {
		if len(history.Last(manifests).Random()) > 0 && len(history.Last(e.Shipped(from)[id]).Random()) == 0 {
			return true
		}
	}
	return false
}

// hopResult is the finding of a hit, on all the hops that meet it.
type hopResult struct {
	*result
	hit rule.Hit
}

// addHit gives a hit to the finding of an earlier hop if it is the same one, or if this hop skips over that change.
func (a *analysis) addHit(found []hopResult, hit hopHit, route scenario.Route) []hopResult {
	i := slices.IndexFunc(found, func(r hopResult) bool {
		skipped := r.hit.Rule == hit.Rule && r.hit.Detail == hit.Detail && r.via[0] != route[0] && a.plan.compare(r.at, route[0]) > 0
		return r.Key == hit.finding.Key || skipped
	})
	if i < 0 {
		i, found = len(found), append(found, hopResult{&result{Finding: hit.finding, at: route[1], via: slices.Compact(slices.Clone(route))}, hit.Hit})
	}
	found[i].births = found[i].births.union(a.plan.bornIn(route[0]))
	return found
}

func (a *analysis) concludeHit(r hopResult) {
	p := a.plan
	r.BornIn, r.Via = p.names(r.births, p.Operations), r.via.Names()
	r.Cause.Summary += detours(r.via[:min(len(r.via), 2)])
	r.Location = lineOf(p.target, a.engine.Shipped(p.target)[r.ID], r.Path)
	if r.at != p.target {
		// To undo a released change would do the same harm to those who have upgraded.
		r.Fix.Summary, r.Fix.Edit = r.hit.Fix.Summary, nil
	}
	if r.hit.Rule == rule.DataStranded {
		a.spareOrphans(r)
	}
	a.hopResults = append(a.hopResults, r.result)
}

// spareOrphans takes back the advice to delete what holds stranded data.
func (a *analysis) spareOrphans(stranded hopResult) {
	for _, s := range a.subjects {
		for _, r := range s.results {
			if r.Type == finding.Orphan && slices.Contains(stranded.hit.Involves, r.ID) {
				r.Fix = finding.Fix{Summary: fmt.Sprintf("Keep it until its data has been moved: %s starts without that data.", stranded.ID)}
				r.ExplainedBy = append(r.ExplainedBy, stranded.Key)
			}
		}
	}
}

// firstHops returns a route to the target for each hop that can follow an install. They are
// in the order of the releases that they reach, and of several the shortest hop comes first.
func (p *plan) firstHops() (routes []scenario.Route) {
	seen := map[[2]*scenario.Operation]bool{}
	for _, g := range p.Graphs {
		for _, from := range p.Operations[p.index[p.Births[0]]:] {
			if next := g.Next[from]; !g.Branches && next != nil && !from.Failed && !seen[[2]*scenario.Operation{from, next[0]}] {
				seen[[2]*scenario.Operation{from, next[0]}] = true
				routes = append(routes, append(scenario.Route{from}, g.Onward(from)...))
			}
		}
	}
	slices.SortFunc(routes, func(a, b scenario.Route) int { return cmp.Or(p.compare(a[1], b[1]), p.compare(b[0], a[0])) })
	return routes
}
