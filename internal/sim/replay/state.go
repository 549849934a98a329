package replay

import (
	"slices"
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
	deeds   map[deed]*content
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
	return &stateCache{id: id, absent: &sharedState{}, steps: map[stepKey]stepResult{}, reached: map[*scenario.Operation][]*sharedState{}, deeds: map[deed]*content{}}
}

// step returns a remembered result, or computes it. An event or a halt may name its operation, so only
// a step with neither serves the other operations that do the same to the object.
func (c *stateCache) step(key stepKey, shippedCRD object.Object, compute func() (state, []event, error)) (stepResult, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	op, alike := key.content.op, key
	alike.content = c.firstAlike(key.content, shippedCRD)
	if known, ok := c.steps[alike]; ok && known.isQuiet() {
		return stepResult{to: c.shareLocked(op, known.to.state, known.to)}, nil
	}
	if known, ok := c.steps[key]; ok {
		return known, nil
	}
	next, events, err := compute()
	if err != nil {
		return stepResult{}, err
	}
	var unchanged *sharedState
	if next.equal(key.from.state) {
		unchanged = key.from
	}
	result := stepResult{c.shareLocked(op, next, unchanged), events}
	if result.isQuiet() {
		key = alike
	}
	c.steps[key] = result
	return result, nil
}

func (r stepResult) isQuiet() bool { return len(r.events) == 0 && r.to.halted == "" }

// share returns the one copy of a state that an operation leaves.
func (c *stateCache) share(op *scenario.Operation, next state) *sharedState {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.shareLocked(op, next, nil)
}

// shareLocked takes another operation's copy of the state, if it is given one, rather than make its own.
func (c *stateCache) shareLocked(op *scenario.Operation, next state, shared *sharedState) *sharedState {
	if next.equal(state{}) {
		return c.absent
	}
	if slices.Contains(c.reached[op], shared) {
		return shared
	}
	for _, known := range c.reached[op] {
		if known.equal(next) {
			return known
		}
	}
	if shared == nil {
		c.serials++
		shared = &sharedState{next, c.serials}
	}
	c.reached[op] = append(c.reached[op], shared)
	return shared
}
