package allocate

import (
	"fmt"
	"slices"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity/uidrange"
)

// freeBlocks hands out blocks from the top of the pool down. The cluster's allocator
// works from the bottom up and learns of other blocks only at its next repair,
// so a low block could be given out twice during an install.
type freeBlocks struct {
	uidrange.Allocator
	next   int
	uids   []holding
	groups []uidrange.Block
	levels map[string]bool
}

type holding struct {
	uidrange.Block
	namespace string
}

func newFreeBlocks(allocator uidrange.Allocator) *freeBlocks {
	return &freeBlocks{Allocator: allocator, next: allocator.Capacity() - 1, levels: map[string]bool{}}
}

// reserve notes what a namespace already holds, and warns of UIDs that it shares.
func (f *freeBlocks) reserve(ns *Namespace) (warnings []string) {
	if block, err := uidrange.ParseBlock(ns.Annotations[uidrange.UIDRangeAnnotation]); err == nil {
		if i := slices.IndexFunc(f.uids, func(h holding) bool { return h.Overlaps(block) }); i >= 0 {
			warnings = append(warnings, fmt.Sprintf("namespaces %s (%s) and %s (%s) share UIDs; both ranges are kept, so remove one to get a new range for it",
				f.uids[i].namespace, f.uids[i].Block, ns.Name, block))
		}
		f.uids = append(f.uids, holding{block, ns.Name})
	}
	if blocks, err := uidrange.ParseBlocks(ns.Annotations[uidrange.SupplementalGroupsAnnotation]); err == nil {
		f.groups = append(f.groups, blocks...)
	}
	if level, ok := ns.Annotations[uidrange.MCSAnnotation]; ok {
		f.levels[uidrange.SortedLevel(level)] = true
	}
	return warnings
}

// complete fills in what a namespace lacks. The cluster never does, once there is a UID range.
func (f *freeBlocks) complete(ns *Namespace) error {
	fill := func(key, value string) {
		if _, ok := ns.Annotations[key]; !ok {
			ns.Annotations[key] = value
		}
	}
	if block, err := uidrange.ParseBlock(ns.Annotations[uidrange.UIDRangeAnnotation]); err == nil {
		fill(uidrange.SupplementalGroupsAnnotation, block.String())
		if level, ok := f.Label(block); ok && !f.levelTaken(level) {
			fill(uidrange.MCSAnnotation, level)
		}
	}
	if len(ns.Annotations) == len(Keys()) {
		return nil
	}
	fresh, ok := f.take()
	if !ok {
		return fmt.Errorf("the UID pool %s has no block left for namespace %s; widen it with --uid-pool", f.Pool, ns.Name)
	}
	for key, value := range fresh {
		fill(key, value)
	}
	return nil
}

func (f *freeBlocks) take() (map[string]string, bool) {
	for f.next >= 0 {
		i := f.next
		f.next--
		block, _ := f.Pool.Block(i)
		level, _ := f.Label(block)
		if !slices.ContainsFunc(f.uids, func(h holding) bool { return h.Overlaps(block) }) &&
			!slices.ContainsFunc(f.groups, block.Overlaps) && !f.levelTaken(level) {
			return f.Annotations(i)
		}
	}
	return nil, false
}

func (f *freeBlocks) levelTaken(level string) bool { return f.levels[uidrange.SortedLevel(level)] }
