package replay

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/vestige-k8s/vestige/internal/sim/scenario"
)

// maxStates is the most states that one object may have at one release where routes branch.
const maxStates = 256

var errTooManyStates = errors.New("too many states")

// node is a state at a release, with all the births that reach it and one way there.
type node struct {
	groupState
	births births
	op     *scenario.Operation
	way    *leg
}

// leg is the part of a route from start on that takes each operation's first hop. Only a birth, or
// another hop, begins a new one, so a node costs the same however long its route is.
type leg struct {
	graph *scenario.Graph
	start *scenario.Operation
	// earlier is the leg before, which ends with left; nil at a birth.
	earlier *leg
	left    *scenario.Operation
}

func (l *leg) routeTo(end *scenario.Operation) (r scenario.Route) {
	if l.earlier != nil {
		r = l.earlier.routeTo(l.left)
	}
	for op := l.start; op != end; op = l.graph.Next[op][0] {
		r = append(r, op)
	}
	return append(r, end)
}

func (n *node) route() scenario.Route { return n.way.routeTo(n.op) }

// frontier is the distinct states at one release. The first route to reach a state is its witness.
type frontier struct {
	nodes []node
	// byKey indexes the nodes, once they are too many to search.
	byKey map[groupKey]int
}

func (f *frontier) add(n node) {
	if i := f.find(n.groupState); i >= 0 {
		f.nodes[i].births = f.nodes[i].births.union(n.births)
		return
	}
	f.nodes = append(f.nodes, n)
}

func (f *frontier) find(at groupState) int {
	const few = 8
	if len(f.nodes) <= few {
		return slices.IndexFunc(f.nodes, func(n node) bool { return n.releaseState == at.releaseState && slices.Equal(n.states, at.states) })
	}
	if f.byKey == nil {
		f.byKey = map[groupKey]int{}
	}
	for i := len(f.byKey); i < len(f.nodes); i++ {
		f.byKey[f.nodes[i].key()] = i
	}
	if i, ok := f.byKey[at.key()]; ok {
		return i
	}
	return -1
}

func (f *frontier) clear() { f.nodes, f.byKey = f.nodes[:0], nil }

// routeEvent is an event, with the clusters that meet it.
type routeEvent struct {
	event
	from node
	at   *scenario.Operation
}

// route is the witness, all the way to the target.
func (s routeEvent) route() scenario.Route {
	return slices.Concat(s.from.route(), scenario.Route{s.at}, s.from.way.graph.Onward(s.at))
}

// walk takes a group over every route of a graph, given a fresh install of each of the plan's operations.
// It returns the states at the target, and the events of the group's subject and of the release as a whole.
func (e *Engine) walk(ctx context.Context, g *objectGroup, p *plan, graph *planGraph, installs []groupState) ([]node, []routeEvent, error) {
	var (
		routeEvents []routeEvent
		here        frontier
		// spare is a frontier that has been used up.
		spare *frontier
	)
	arriving := make([]*frontier, len(p.Operations))
	for i, op := range p.Operations {
		if op != p.target && len(graph.next[i]) == 0 {
			continue
		}
		if err := ctx.Err(); err != nil {
			return nil, nil, err
		}
		here.clear()
		if arrived := arriving[i]; arrived != nil {
			for _, from := range arrived.nodes {
				h, err := e.hop(g, from.groupState, op, false)
				if err != nil {
					return nil, nil, err
				}
				way := from.way
				if graph.forks && graph.Next[from.op][0] != op {
					way = &leg{&graph.Graph, op, from.way, from.op}
				}
				here.add(node{h.to, from.births, op, way})
				for _, ev := range h.events {
					if ev.id == g.id() || ev.id == e.releaseID() {
						routeEvents = append(routeEvents, routeEvent{ev, from, op})
					}
				}
			}
			arrived.clear()
			spare, arriving[i] = arrived, nil
		}
		if way := graph.born[i]; way != nil {
			here.add(node{installs[i], p.alone[i], op, way})
		}
		if graph.Branches && len(here.nodes) > maxStates {
			return nil, nil, errTooManyStates
		}
		if op == p.target {
			return here.nodes, routeEvents, nil
		}
		for _, next := range graph.next[i] {
			if arriving[next] == nil {
				arriving[next], spare = cmp.Or(spare, &frontier{}), nil
			}
			for _, n := range here.nodes {
				arriving[next].add(n)
			}
		}
	}
	return nil, routeEvents, nil
}
