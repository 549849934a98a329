package replay

import (
	"context"
	"errors"
	"math/big"
	"slices"
)

// maxStates is the most states that one object may have at one release where routes branch.
const maxStates = 256

var errTooManyStates = errors.New("too many states")

// births is a set of releases, by index. It is never changed in place.
type births struct{ bits *big.Int }

func bornIn(s *stage) births { return births{new(big.Int).SetBit(new(big.Int), s.index, 1)} }

func (b births) has(s *stage) bool { return b.bits != nil && b.bits.Bit(s.index) == 1 }

func (b births) union(other births) births {
	if b.bits == nil {
		return other
	}
	return births{new(big.Int).Or(b.bits, other.bits)}
}

func (b births) names(p *plan) []string { return b.among(p.births) }

func (b births) among(stages []*stage) []string {
	return route(slices.DeleteFunc(slices.Clone(stages), func(s *stage) bool { return !b.has(s) })).names()
}

// node is a state at a release, with all the births that reach it and one way there.
type node struct {
	world
	births births
	stage  *stage
	parent *node
}

func (n *node) route() route {
	var r route
	for ; n != nil; n = n.parent {
		r = append(r, n.stage)
	}
	slices.Reverse(r)
	return r
}

// frontier is the distinct states at one release. The first route to reach a state is its witness.
type frontier struct {
	nodes []*node
	byKey map[worldKey]*node
}

func (f *frontier) add(n node) {
	key := n.key()
	if known := f.byKey[key]; known != nil {
		known.births = known.births.union(n.births)
		return
	}
	if f.byKey == nil {
		f.byKey = map[worldKey]*node{}
	}
	f.byKey[key] = &n
	f.nodes = append(f.nodes, &n)
}

// sighting is an event, with the clusters that meet it.
type sighting struct {
	event
	from  *node
	at    *stage
	graph graph
}

// route is the witness, all the way to the target.
func (s sighting) route() route {
	return slices.Concat(s.from.route(), route{s.at}, s.graph.onward(s.at))
}

// walk takes a track over every route of a graph. It returns the states at the
// target, and the events of the track's subject and of the release as a whole.
func (e *Engine) walk(ctx context.Context, t *track, p *plan, g graph) ([]*node, []sighting, error) {
	var sightings []sighting
	arriving := map[*stage]*frontier{}
	isBirth := p.birthSet()
	for _, s := range p.stages {
		if s != p.target && g.next[s] == nil {
			continue
		}
		var here frontier
		for _, from := range arriving[s].all() {
			if err := ctx.Err(); err != nil {
				return nil, nil, err
			}
			w, events, err := e.hop(t, from.world, s, false)
			if err != nil {
				return nil, nil, err
			}
			here.add(node{w, from.births, s, from})
			for _, ev := range events {
				if ev.id == t.id() || ev.id == e.releaseID(s) {
					sightings = append(sightings, sighting{ev, from, s, g})
				}
			}
		}
		delete(arriving, s)
		if isBirth[s] {
			w, _, err := e.hop(t, t.empty(), s, true)
			if err != nil {
				return nil, nil, err
			}
			here.add(node{w, bornIn(s), s, nil})
		}
		if g.branches && len(here.nodes) > maxStates {
			return nil, nil, errTooManyStates
		}
		if s == p.target {
			return here.nodes, sightings, nil
		}
		for _, next := range g.next[s] {
			if arriving[next] == nil {
				arriving[next] = &frontier{}
			}
			for _, n := range here.nodes {
				arriving[next].add(*n)
			}
		}
	}
	return nil, sightings, nil
}

func (f *frontier) all() []*node {
	if f == nil {
		return nil
	}
	return f.nodes
}

func (p *plan) birthSet() map[*stage]bool {
	set := make(map[*stage]bool, len(p.births))
	for _, s := range p.births {
		set[s] = true
	}
	return set
}

// follow takes a track along one route.
func (e *Engine) follow(t *track, r route) (world, error) {
	w := t.empty()
	for i, s := range r {
		var err error
		if w, _, err = e.hop(t, w, s, i == 0); err != nil {
			return world{}, err
		}
	}
	return w, nil
}
