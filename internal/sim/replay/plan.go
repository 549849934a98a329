package replay

import (
	"math/big"
	"slices"

	"github.com/vestige-k8s/vestige/internal/sim/scenario"
)

// plan is a scenario's routes, indexed.
type plan struct {
	*scenario.Routes
	target *scenario.Operation
	// index gives each operation's place in Operations.
	index map[*scenario.Operation]int
	// alone holds, for each operation, the set of that one birth.
	alone  []births
	graphs []*planGraph
}

// planGraph is a graph by the operations' indexes.
type planGraph struct {
	scenario.Graph
	next [][]int
	// born holds the first leg of the routes from each birth; nil for another operation.
	born []*leg
	// forks is set if some operation has several hops.
	forks bool
}

func newPlan(routes *scenario.Routes) *plan {
	p := &plan{Routes: routes, target: routes.Operations.Last(), index: map[*scenario.Operation]int{}}
	for i, op := range routes.Operations {
		p.index[op], p.alone = i, append(p.alone, births{new(big.Int).SetBit(new(big.Int), i, 1)})
	}
	for _, graph := range routes.Graphs {
		g := &planGraph{Graph: graph, next: make([][]int, len(p.alone)), born: make([]*leg, len(p.alone))}
		for i, op := range routes.Operations {
			for _, next := range graph.Next[op] {
				g.next[i] = append(g.next[i], p.index[next])
			}
			g.forks = g.forks || len(g.next[i]) > 1
		}
		for _, op := range routes.Births {
			g.born[p.index[op]] = &leg{graph: &g.Graph, start: op}
		}
		p.graphs = append(p.graphs, g)
	}
	return p
}

func (p *plan) compare(a, b *scenario.Operation) int { return p.index[a] - p.index[b] }

// inVersionOrder adds the releases that a route passes over only because they were made before a backport.
// A finding is traced along this, so that its ID does not depend on dates.
func (p *plan) inVersionOrder(route scenario.Route) scenario.Route {
	whole := slices.Clone(route[:1])
	for i, to := range route[1:] {
		from := route[i]
		between := p.Operations[min(p.index[from]+1, p.index[to]):p.index[to]]
		if !slices.ContainsFunc(between, func(op *scenario.Operation) bool { return !op.MadeBefore(from) }) {
			whole = append(whole, between...)
		}
		whole = append(whole, to)
	}
	return whole
}

// births is a set of operations, by their index in a plan. It is never changed in place.
type births struct{ bits *big.Int }

func (p *plan) bornIn(op *scenario.Operation) births { return p.alone[p.index[op]] }

func (b births) has(index int) bool { return b.bits != nil && b.bits.Bit(index) == 1 }

func (b births) union(other births) births {
	if b.bits == nil {
		return other
	}
	return births{new(big.Int).Or(b.bits, other.bits)}
}

// names lists those of the operations that are in the set.
func (p *plan) names(b births, among scenario.Route) []string {
	return slices.DeleteFunc(slices.Clone(among), func(op *scenario.Operation) bool { return !b.has(p.index[op]) }).Names()
}

// beforeTarget returns the newest completed operation from which a hop leads to the target, or nil.
func (p *plan) beforeTarget() *scenario.Operation {
	for _, op := range slices.Backward(p.Operations) {
		if !op.Failed && slices.ContainsFunc(p.Graphs, func(g scenario.Graph) bool { return slices.Contains(g.Next[op], p.target) }) {
			return op
		}
	}
	return nil
}
