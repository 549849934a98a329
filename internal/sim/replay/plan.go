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
	index   map[*scenario.Operation]int
	isBirth map[*scenario.Operation]bool
}

func newPlan(routes *scenario.Routes) *plan {
	p := &plan{routes, routes.Operations.Last(), map[*scenario.Operation]int{}, map[*scenario.Operation]bool{}}
	for i, op := range routes.Operations {
		p.index[op] = i
	}
	for _, op := range routes.Births {
		p.isBirth[op] = true
	}
	return p
}

func (p *plan) compare(a, b *scenario.Operation) int { return p.index[a] - p.index[b] }

// births is a set of operations, by their index in a plan. It is never changed in place.
type births struct{ bits *big.Int }

func (p *plan) bornIn(op *scenario.Operation) births {
	return births{new(big.Int).SetBit(new(big.Int), p.index[op], 1)}
}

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
