package replay

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/vestige-k8s/vestige/internal/history"
)

// route is a birth and the releases that it is upgraded to.
type route []*stage

func (r route) names() []string {
	names := make([]string, len(r))
	for i, s := range r {
		names[i] = s.Name
	}
	return names
}

// inWords lists a few releases, or counts many.
func (r route) inWords() string {
	if len(r) > 3 {
		return fmt.Sprintf("%d releases from %s to %s", len(r), r[0].Name, r[len(r)-1].Name)
	}
	return strings.Join(r.names(), ", ")
}

// graph gives each release the ones that it can be upgraded to, oldest first.
// Every release in it has a route to the target.
type graph struct {
	next map[*stage][]*stage
	// branches is set if some birth has more than one route.
	branches bool
}

// onward returns the longest way from a release to the target, without that release.
func (g graph) onward(s *stage) route {
	var r route
	for len(g.next[s]) > 0 {
		s = g.next[s][0]
		r = append(r, s)
	}
	return r
}

// plan is the routes of one replay.
type plan struct {
	target *stage
	// stages can reach the target, and come oldest first; births are some of them.
	stages, births []*stage
	// graphs are walked one by one: a mix of the chain's and the direct hops is a route of neither.
	graphs  []graph
	paths   []string
	leftOut []*stage
}

// plan lays out the routes that the options ask for.
func (e *Engine) plan() (*plan, error) {
	if len(e.options.Route) > 0 {
		return e.planRoute()
	}
	target := e.stages[len(e.stages)-1]
	if e.options.To != "" {
		var err error
		if target, err = e.stage(e.options.To); err != nil {
			return nil, fmt.Errorf("--to: %w", err)
		}
	}
	paths, err := e.paths(target)
	if err != nil {
		return nil, err
	}
	p := e.planTo(target, paths)
	if len(e.options.Born) == 0 {
		return p, nil
	}
	born := map[*stage]bool{}
	for _, version := range e.options.Born {
		s, err := e.stage(version)
		if err != nil {
			return nil, fmt.Errorf("--born: %w", err)
		}
		if born[s] = true; !slices.Contains(p.stages, s) {
			return nil, fmt.Errorf("--born: release %s has no route to the target %s", s.Name, target.Name)
		}
	}
	p.births = slices.DeleteFunc(p.births, func(s *stage) bool { return !born[s] })
	return p, nil
}

func (e *Engine) planRoute() (*plan, error) {
	r, err := e.route(e.options.Route)
	if err != nil {
		return nil, err
	}
	g := graph{next: map[*stage][]*stage{}}
	for i, s := range r[1:] {
		if s.index < r[i].index {
			return nil, fmt.Errorf("the route goes back from %s to %s; rollbacks are not replayed", r[i].Name, s.Name)
		}
		g.next[r[i]] = []*stage{s}
	}
	return &plan{target: r[len(r)-1], stages: r, births: r[:1], graphs: []graph{g}}, nil
}

func (e *Engine) paths(target *stage) ([]string, error) {
	declared := slices.ContainsFunc(e.stages, func(s *stage) bool { return s.Previous != nil })
	asked := e.options.Paths
	switch {
	case len(asked) > 0:
	case declared:
		return []string{"graph"}, nil
	case target.applier.Traits().Name == "cvo":
		return []string{"chain"}, nil
	default:
		return []string{"chain", "direct"}, nil
	}
	known := []string{"chain", "direct", "graph", "any"}
	for _, path := range asked {
		if !slices.Contains(known, path) {
			return nil, fmt.Errorf("--paths: unknown path %q; choose from %s", path, strings.Join(known, ", "))
		}
		if path == "graph" && !declared {
			return nil, errors.New("--paths graph: the sources declare no hops; use chain, direct or any")
		}
	}
	return slices.DeleteFunc(known, func(path string) bool { return !slices.Contains(asked, path) }), nil
}

// planTo plans for every birth that can reach a target.
func (e *Engine) planTo(target *stage, paths []string) *plan {
	p := &plan{target: target, paths: paths}
	stages := e.stages[:target.index+1]
	var branching []graph
	for _, path := range paths {
		g := newGraph(stages, e.hops(path, stages))
		// The longest and shortest routes give each birth a whole cluster for the
		// rules, and are what is left when the graph has too many states.
		p.add(g.keeping(func(next []*stage) []*stage { return next[:1] }))
		p.add(g.keeping(func(next []*stage) []*stage { return next[len(next)-1:] }))
		if g.branches {
			branching = append(branching, g)
		}
	}
	p.graphs = append(p.graphs, branching...)
	for _, s := range stages {
		if s == target || slices.ContainsFunc(p.graphs, func(g graph) bool { return g.next[s] != nil }) {
			p.stages = append(p.stages, s)
		} else {
			p.leftOut = append(p.leftOut, s)
		}
	}
	p.births = slices.Clone(p.stages)
	return p
}

// hasHop reports whether a cluster can come to a release from one that passes the test.
func (p *plan) hasHop(to *stage, test func(from *stage) bool) bool {
	return slices.ContainsFunc(p.stages, func(from *stage) bool {
		return from.index >= p.births[0].index && test(from) &&
			slices.ContainsFunc(p.graphs, func(g graph) bool { return slices.Contains(g.next[from], to) })
	})
}

func (p *plan) add(g graph) {
	if !slices.ContainsFunc(p.graphs, func(known graph) bool { return maps.EqualFunc(known.next, g.next, slices.Equal) }) {
		p.graphs = append(p.graphs, g)
	}
}

// hops returns the function that gives a release's successors under one kind of path.
func (e *Engine) hops(path string, stages []*stage) func(int) []*stage {
	switch path {
	case "chain":
		return func(i int) []*stage { return stages[i+1 : i+2] }
	case "direct":
		return func(int) []*stage { return stages[len(stages)-1:] }
	case "any":
		return func(i int) []*stage { return stages[i+1:] }
	}
	index, next := history.NewIndex(e.history.Names()), make([][]*stage, len(stages))
	for i, s := range stages {
		// A release that declares nothing, such as a working tree, follows the one before it.
		if s.Previous == nil && i > 0 {
			next[i-1] = append(next[i-1], s)
		}
		for _, version := range s.Previous {
			if from := index.Find(version); from >= 0 && from < i && !slices.Contains(next[from], s) {
				next[from] = append(next[from], s)
			}
		}
	}
	return func(i int) []*stage { return next[i] }
}

// newGraph keeps the hops that lead to the last of the stages.
func newGraph(stages []*stage, hops func(int) []*stage) graph {
	g, target := graph{next: map[*stage][]*stage{}}, stages[len(stages)-1]
	deadEnd := func(s *stage) bool { return s != target && g.next[s] == nil }
	for i := len(stages) - 2; i >= 0; i-- {
		next := hops(i)
		if slices.ContainsFunc(next, deadEnd) {
			next = slices.DeleteFunc(slices.Clone(next), deadEnd)
		}
		if len(next) > 0 {
			g.next[stages[i]], g.branches = next, g.branches || len(next) > 1
		}
	}
	return g
}

func (g graph) keeping(pick func([]*stage) []*stage) graph {
	kept := graph{next: make(map[*stage][]*stage, len(g.next))}
	for s, next := range g.next {
		kept.next[s] = pick(next)
	}
	return kept
}
