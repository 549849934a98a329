package replay

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/vestige-k8s/vestige/internal/check/rule"
	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver"
	"github.com/vestige-k8s/vestige/internal/sim/scenario"
)

// checkHop runs rules on a hop of the whole cluster. The others are live objects that no release names.
func (e *Engine) checkHop(previous *scenario.Operation, h *hop, others object.Set, rules []rule.Rule) []finding.Finding {
	if len(rules) == 0 {
		return nil
	}
	side := func(op *scenario.Operation, c *content, at groupState) rule.Side {
		objects := e.readAll(h.group, at)
		maps.Copy(objects, others)
		return rule.Side{Release: op.Release, Shipped: c.manifests, Objects: objects}
	}
	seen := &rule.Hop{
		Before: side(previous, e.fresh[previous], h.from), After: side(h.op, h.content, h.to), Tool: h.op.Tool, Verb: h.verb,
		Requests: func(id object.ID) []apiserver.Request { return e.requests(h, id) },
	}
	var findings []finding.Finding
	for _, hit := range rule.RunHop(seen, rules...) {
		r, manifests := rules[slices.IndexFunc(rules, func(r rule.Rule) bool { return r.ID == hit.Rule })], h.content.manifests[hit.Subject]
		f := finding.Finding{
			Type: finding.Type(hit.Rule), Severity: hit.Severity, ID: hit.Subject, Path: hit.Path, Message: hit.Message, Uncertain: !hit.Certain,
			At: h.op.Name, Cause: finding.Cause{Summary: r.Why, Why: r.Why, Applier: h.op.Owner(manifests).Traits().Name}, Fix: hit.Fix,
		}
		f.Key, f.Fix.Summary = findingKey(&f, hit.Detail), cmp.Or(f.Fix.Summary, r.Fix)
		if len(manifests) > 0 {
			line, _ := history.Last(manifests).Locate(hit.Path)
			f.Cause.Changed = &finding.Source{Release: h.op.Name, Position: line}
		}
		findings = append(findings, f)
	}
	return findings
}

// requests takes an object's step again, as the cache keeps only where it ends.
func (e *Engine) requests(h *hop, id object.ID) []apiserver.Request {
	i := h.group.indexOf(id)
	if i < 0 {
		return nil
	}
	key, crd := e.stepOf(h, i)
	_, writes, _ := e.passes(h.op, newStep(id, key, crd), key.from.stored)
	return writes
}

// checkHops runs the hop rules on the first hop of each birth. The hop into the target from the
// release before it meets them all, and the others those that concern every hop.
func (a *analysis) checkHops(ctx context.Context) error {
	whole := a.engine.newGroup(a.engine.objectIDs())
	everyHop := slices.DeleteFunc(slices.Clone(a.engine.hopRules), func(r rule.Rule) bool { return r.Scope != rule.EveryHop })
	hops, last := a.plan.firstHops()
	byKey := map[string]*result{}
	for i, route := range hops {
		rules := everyHop
		if i == last {
			rules = a.engine.hopRules
		}
		if len(rules) == 0 {
			continue
		}
		from, err := a.engine.follow(whole, route[0])
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		h, err := a.engine.hop(whole, from, route[1], false)
		if err != nil {
			return err
		}
		for _, f := range a.engine.checkHop(route[0], &h, nil, rules) {
			r := byKey[f.Key]
			if r == nil {
				r = &result{Finding: f, at: route[1], via: route}
				byKey[f.Key], a.hopResults = r, append(a.hopResults, r)
			}
			r.births = r.births.union(a.plan.bornIn(route[0]))
		}
	}
	for _, r := range a.hopResults {
		r.BornIn, r.Via = a.plan.names(r.births, a.plan.Operations), r.via.Names()
		if manifests := a.engine.Shipped(a.plan.target)[r.ID]; len(manifests) > 0 {
			line, _ := history.Last(manifests).Locate(r.Path)
			r.Location = &line
		}
	}
	return nil
}

// firstHops returns, in order, a route to the target for each hop that can follow an install. Last is
// the index of the hop into the target from the release before it; -1 if there is none.
func (p *plan) firstHops() (routes []scenario.Route, last int) {
	seen := map[[2]*scenario.Operation]bool{}
	for _, g := range p.Graphs {
		for _, from := range p.Operations[p.index[p.Births[0]]:] {
			if next := g.Next[from]; !g.Branches && next != nil && !from.Failed && !seen[[2]*scenario.Operation{from, next[0]}] {
				seen[[2]*scenario.Operation{from, next[0]}] = true
				routes = append(routes, append(scenario.Route{from}, g.Onward(from)...))
			}
		}
	}
	slices.SortFunc(routes, func(a, b scenario.Route) int { return cmp.Or(p.compare(a[1], b[1]), p.compare(a[0], b[0])) })
	return routes, len(routes) - 1
}
