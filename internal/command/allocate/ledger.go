package allocate

import (
	"fmt"
	"slices"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity/uidrange"
)

// ledger hands out blocks from the top of the pool down. The cluster's allocator
// works from the bottom up and learns of other blocks only at its next repair,
// so a low block could be given out twice during an install.
type ledger struct {
	uidrange.Allocator
	next   int
	uids   []holding
	groups []uidrange.Block
	levels []string
}

type holding struct {
	uidrange.Block
	namespace string
}

func newLedger(allocator uidrange.Allocator) *ledger {
	return &ledger{Allocator: allocator, next: allocator.Capacity() - 1}
}

// reserve notes what a namespace already holds, and warns of UIDs that it shares.
func (l *ledger) reserve(ns *Namespace) (warnings []string) {
	if block, err := uidrange.ParseBlock(ns.Annotations[uidrange.UIDRangeAnnotation]); err == nil {
		if i := slices.IndexFunc(l.uids, func(h holding) bool { return h.Overlaps(block) }); i >= 0 {
			warnings = append(warnings, fmt.Sprintf("namespaces %s (%s) and %s (%s) share UIDs; both ranges are kept, so remove one to have it allocated anew",
				l.uids[i].namespace, l.uids[i].Block, ns.Name, block))
		}
		l.uids = append(l.uids, holding{block, ns.Name})
	}
	if blocks, err := uidrange.ParseBlocks(ns.Annotations[uidrange.SupplementalGroupsAnnotation]); err == nil {
		l.groups = append(l.groups, blocks...)
	}
	if level, ok := ns.Annotations[uidrange.MCSAnnotation]; ok {
		l.levels = append(l.levels, level)
	}
	return warnings
}

// complete fills in what a namespace lacks. The cluster never does, once there is a UID range.
func (l *ledger) complete(ns *Namespace) error {
	fill := func(key, value string) {
		if _, ok := ns.Annotations[key]; !ok {
			ns.Annotations[key] = value
		}
	}
	if block, err := uidrange.ParseBlock(ns.Annotations[uidrange.UIDRangeAnnotation]); err == nil {
		fill(uidrange.SupplementalGroupsAnnotation, block.String())
		if level, ok := l.Label(block); ok && !l.levelTaken(level) {
			fill(uidrange.MCSAnnotation, level)
		}
	}
	if len(ns.Annotations) == len(Keys()) {
		return nil
	}
	fresh, ok := l.take()
	if !ok {
		return fmt.Errorf("the UID pool %s has no block left for namespace %s; widen it with --uid-pool", l.Pool, ns.Name)
	}
	for key, value := range fresh {
		fill(key, value)
	}
	return nil
}

func (l *ledger) take() (map[string]string, bool) {
	for l.next >= 0 {
		i := l.next
		l.next--
		block, _ := l.Pool.Block(i)
		level, _ := l.Label(block)
		if !slices.ContainsFunc(l.uids, func(h holding) bool { return h.Overlaps(block) }) &&
			!slices.ContainsFunc(l.groups, block.Overlaps) && !l.levelTaken(level) {
			return l.Annotations(i)
		}
	}
	return nil, false
}

func (l *ledger) levelTaken(level string) bool {
	return slices.ContainsFunc(l.levels, func(other string) bool { return uidrange.SameLevel(level, other) })
}
