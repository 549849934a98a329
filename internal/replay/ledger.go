package replay

import (
	"sync"

	"github.com/vestige-k8s/vestige/internal/applier"
	"github.com/vestige-k8s/vestige/internal/object"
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

// cell is a state that equal states share, so that they compare as pointers.
type cell struct {
	state
	serial uint64
}

// ledger remembers every state and step of one object.
type ledger struct {
	id     object.ID
	absent *cell

	mu      sync.Mutex
	steps   map[stepKey]outcome
	reached map[*stage][]*cell
	serials uint64
}

// stepKey is everything that a step depends on.
type stepKey struct {
	from      *cell
	content   *content
	crd       object.Ref
	install   bool
	installer string
	// kindMissing is set if the cluster lacks a CRD that a fresh install has.
	kindMissing bool
}

type outcome struct {
	to     *cell
	events []event
}

func newLedger(id object.ID) *ledger {
	return &ledger{id: id, absent: &cell{}, steps: map[stepKey]outcome{}, reached: map[*stage][]*cell{}}
}

// step returns a remembered outcome, or computes it.
func (l *ledger) step(key stepKey, compute func() (state, []event, error)) (outcome, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if known, ok := l.steps[key]; ok {
		return known, nil
	}
	next, events, err := compute()
	if err != nil {
		return outcome{}, err
	}
	result := outcome{l.internLocked(key.content.stage, next), events}
	l.steps[key] = result
	return result, nil
}

// intern returns the one cell for a state at a release.
func (l *ledger) intern(s *stage, next state) *cell {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.internLocked(s, next)
}

func (l *ledger) internLocked(s *stage, next state) *cell {
	if next.equal(state{}) {
		return l.absent
	}
	for _, known := range l.reached[s] {
		if known.equal(next) {
			return known
		}
	}
	l.serials++
	c := &cell{next, l.serials}
	l.reached[s] = append(l.reached[s], c)
	return c
}
