package scenario

import (
	"maps"
	"slices"
)

// Failures returns the scenario in which one hop of each birth's longest route fails after its writes, and the user
// goes on to the next release. It is nil if no hop can fail so.
func (s *Scenario) Failures() *Scenario {
	attempts := map[*Operation]*Operation{}
	derived := *s
	derived.Operations = nil
	for i, o := range s.Operations {
		if i > 0 && !o.Failed && !o.Tool.Traits().ForwardOnly {
			attempt := *o
			attempt.Failed, attempts[o] = true, &attempt
			derived.Operations = append(derived.Operations, &attempt)
		}
		derived.Operations = append(derived.Operations, o)
	}
	derived.Routes = s.failing(s.Routes, attempts)
	if derived.Routes == nil {
		return nil
	}
	if s.Routes.Released != nil {
		derived.Routes.Released = s.failing(s.Routes.Released, attempts)
	}
	return &derived
}

// failing gives each failed attempt a graph of its own, so that no route has two.
func (s *Scenario) failing(routes *Routes, attempts map[*Operation]*Operation) *Routes {
	target := routes.Operations.Last()
	longest := s.routesTo(target, s.defaultPaths(target))
	g, r := longest.Graphs[0], &Routes{Paths: []string{FailedPath}}
	for _, o := range longest.Operations {
		if slices.Contains(routes.Births, o) {
			r.Births = append(r.Births, o)
		}
		if attempt := attempts[o]; attempt != nil && slices.ContainsFunc(r.Births, func(birth *Operation) bool { return slices.Contains(g.Onward(birth), o) }) {
			r.Operations, r.Graphs = append(r.Operations, attempt), append(r.Graphs, g.failingAt(o, attempt))
		}
		r.Operations = append(r.Operations, o)
	}
	if len(r.Graphs) == 0 {
		return nil
	}
	return r
}

// failingAt puts an attempt in the place of an operation. It is tried again only where
// the user cannot pass over it: at the target, and before a release that declares its hops.
func (g Graph) failingAt(o, attempt *Operation) Graph {
	next := maps.Clone(g.Next)
	for from, to := range g.Next {
		if to[0] == o {
			next[from] = []*Operation{attempt}
		}
	}
	next[attempt] = []*Operation{o}
	if onward := g.Next[o]; onward != nil && onward[0].Previous == nil {
		next[attempt] = onward
		delete(next, o)
	}
	return Graph{Next: next}
}
