package replay

import (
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
	parent *node
}

func (n *node) route() scenario.Route {
	var r scenario.Route
	for ; n != nil; n = n.parent {
		r = append(r, n.op)
	}
	slices.Reverse(r)
	return r
}

// frontier is the distinct states at one release. The first route to reach a state is its witness.
type frontier struct {
	nodes []*node
	byKey map[groupKey]*node
}

func (f *frontier) add(n node) {
	key := n.key()
	if known := f.byKey[key]; known != nil {
		known.births = known.births.union(n.births)
		return
	}
	if f.byKey == nil {
		f.byKey = map[groupKey]*node{}
	}
	f.byKey[key] = &n
	f.nodes = append(f.nodes, &n)
}

// routeEvent is an event, with the clusters that meet it.
type routeEvent struct {
	event
	from  *node
	at    *scenario.Operation
	graph scenario.Graph
}

// route is the witness, all the way to the target.
func (s routeEvent) route() scenario.Route {
	return slices.Concat(s.from.route(), scenario.Route{s.at}, s.graph.Onward(s.at))
}

// walk takes a group over every route of a graph. It returns the states at the
// target, and the events of the group's subject and of the release as a whole.
func (e *Engine) walk(ctx context.Context, g *objectGroup, p *plan, graph scenario.Graph) ([]*node, []routeEvent, error) {
	var routeEvents []routeEvent
	arriving := map[*scenario.Operation]*frontier{}
	for _, op := range p.Operations {
		if op != p.target && graph.Next[op] == nil {
			continue
		}
		var here frontier
		for _, from := range arriving[op].all() {
			if err := ctx.Err(); err != nil {
				return nil, nil, err
			}
			h, err := e.hop(g, from.groupState, op, false)
			if err != nil {
				return nil, nil, err
			}
			here.add(node{h.to, from.births, op, from})
			for _, ev := range h.events {
				if ev.id == g.id() || ev.id == e.releaseID() {
					routeEvents = append(routeEvents, routeEvent{ev, from, op, graph})
				}
			}
		}
		delete(arriving, op)
		if p.isBirth[op] {
			born, err := e.follow(g, op)
			if err != nil {
				return nil, nil, err
			}
			here.add(node{born, p.bornIn(op), op, nil})
		}
		if graph.Branches && len(here.nodes) > maxStates {
			return nil, nil, errTooManyStates
		}
		if op == p.target {
			return here.nodes, routeEvents, nil
		}
		for _, next := range graph.Next[op] {
			if arriving[next] == nil {
				arriving[next] = &frontier{}
			}
			for _, n := range here.nodes {
				arriving[next].add(*n)
			}
		}
	}
	return nil, routeEvents, nil
}

func (f *frontier) all() []*node {
	if f == nil {
		return nil
	}
	return f.nodes
}
