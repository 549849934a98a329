package replay

import (
	"sync"

	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/applier"
	"github.com/vestige-k8s/vestige/internal/sim/scenario"
)

// state is one object on one cluster.
type state struct {
	stored object.Object
	memory applier.Memory
	// halted says why the object's further history is unknown; "" if it is known.
	halted string
}

func (s state) equal(other state) bool {
	return s.halted == other.halted && object.Equal(s.stored, other.stored) && s.memory.Equal(other.memory)
}

// sharedState is the one copy of equal states, so that they compare as pointers.
type sharedState struct {
	state
	serial uint64
}

// stateCache remembers every state and step of one object.
type stateCache struct {
	id     object.ID
	absent *sharedState

	mu      sync.Mutex
	steps   map[stepKey]stepResult
	reached map[*scenario.Operation][]*sharedState
	serials uint64
}

// stepKey is everything that a step depends on.
type stepKey struct {
	from    *sharedState
	content *content
	crd     object.Ref
	verb    applier.Verb
	record  applier.Record
	// kindMissing is set if the cluster lacks a CRD that a fresh install has.
	kindMissing bool
}

type stepResult struct {
	to     *sharedState
	events []event
}

func newStateCache(id object.ID) *stateCache {
	return &stateCache{id: id, absent: &sharedState{}, steps: map[stepKey]stepResult{}, reached: map[*scenario.Operation][]*sharedState{}}
}

// step returns a remembered result, or computes it.
func (c *stateCache) step(key stepKey, compute func() (state, []event, error)) (stepResult, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if known, ok := c.steps[key]; ok {
		return known, nil
	}
	next, events, err := compute()
	if err != nil {
		return stepResult{}, err
	}
	result := stepResult{c.shareLocked(key.content.op, next), events}
	c.steps[key] = result
	return result, nil
}

// share returns the one copy of a state that an operation leaves.
func (c *stateCache) share(op *scenario.Operation, next state) *sharedState {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.shareLocked(op, next)
}

func (c *stateCache) shareLocked(op *scenario.Operation, next state) *sharedState {
	if next.equal(state{}) {
		return c.absent
	}
	for _, known := range c.reached[op] {
		if known.equal(next) {
			return known
		}
	}
	c.serials++
	shared := &sharedState{next, c.serials}
	c.reached[op] = append(c.reached[op], shared)
	return shared
}
