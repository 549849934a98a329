package uidrange

import "fmt"

// Pool is a run of equal blocks, numbered from 0. Get one from [DefaultPool] or [ParsePool].
type Pool struct {
	Start, End, BlockSize uint32
}

// DefaultPool returns OpenShift's pool, 1000000000-1999999999/10000.
func DefaultPool() Pool { return Pool{Start: 1_000_000_000, End: 1_999_999_999, BlockSize: 10_000} }

// ParsePool reads start-end/blockSize.
func ParsePool(text string) (Pool, error) {
	var p Pool
	if _, err := fmt.Sscanf(text, "%d-%d/%d", &p.Start, &p.End, &p.BlockSize); err != nil {
		return Pool{}, fmt.Errorf("UID pool %q is not START-END/SIZE, as in %s: %w", text, DefaultPool(), err)
	}
	switch {
	case p.BlockSize == 0:
		return Pool{}, fmt.Errorf("UID pool %q: the block size must be above 0", text)
	case p.End < p.Start:
		return Pool{}, fmt.Errorf("UID pool %q ends before it starts", text)
	case p.End-p.Start < p.BlockSize:
		return Pool{}, fmt.Errorf("UID pool %q must be larger than one block", text)
	}
	return p, nil
}

// String returns the pool as start-end/blockSize.
func (p Pool) String() string { return fmt.Sprintf("%d-%d/%d", p.Start, p.End, p.BlockSize) }

// Len returns the number of blocks.
func (p Pool) Len() int { return int((uint64(p.End) - uint64(p.Start) + 1) / uint64(p.BlockSize)) }

// Block returns block i, or false if the pool has no such block.
func (p Pool) Block(i int) (Block, bool) {
	if i < 0 || i >= p.Len() {
		return Block{}, false
	}
	return sizedBlock(p.Start+uint32(i)*p.BlockSize, p.BlockSize), true
}

// Index returns the number of b, or false if b is outside the pool, misaligned or of another size.
func (p Pool) Index(b Block) (int, bool) {
	if b.Empty() || b.Start < p.Start || b.End > p.End || b.Size() != p.BlockSize || (b.Start-p.Start)%p.BlockSize != 0 {
		return 0, false
	}
	return int((b.Start - p.Start) / p.BlockSize), true
}

// Overlapping returns the numbers of the first and last block that share an ID
// with b, or false if none does. Unlike [Pool.Index] it takes any block.
func (p Pool) Overlapping(b Block) (first, last int, ok bool) {
	whole := sizedBlock(p.Start, uint32(p.Len())*p.BlockSize)
	if !whole.Overlaps(b) {
		return 0, 0, false
	}
	first = int((max(b.Start, whole.Start) - p.Start) / p.BlockSize)
	last = int((min(b.End, whole.End) - p.Start) / p.BlockSize)
	return first, last, true
}

// Allocator maps the blocks of a pool to what a namespace is annotated with. It holds no state.
type Allocator struct {
	Pool Pool
	MCS  MCSRange
	// Stride is the number of MCS labels set aside for each namespace.
	Stride int
}

// DefaultAllocator returns OpenShift's settings.
func DefaultAllocator() Allocator {
	return Allocator{Pool: DefaultPool(), MCS: DefaultMCSRange(), Stride: 5}
}

// Label returns the MCS label that goes with b, or false if b is not a block of the pool.
func (a Allocator) Label(b Block) (string, bool) {
	i, ok := a.Pool.Index(b)
	if !ok {
		return "", false
	}
	return a.MCS.Label(uint64(i) * uint64(a.Stride)), true
}

// Annotations returns the three annotations of the namespace that holds block i,
// or false if the pool has no such block.
func (a Allocator) Annotations(i int) (map[string]string, bool) {
	block, ok := a.Pool.Block(i)
	if !ok {
		return nil, false
	}
	label, _ := a.Label(block)
	return map[string]string{
		UIDRangeAnnotation:           block.String(),
		SupplementalGroupsAnnotation: block.String(),
		MCSAnnotation:                label,
	}, true
}

// Capacity returns how many blocks, counted from 0, have a valid label of their own.
// Labels do not wrap, so in a very wide pool this is less than the pool's length.
func (a Allocator) Capacity() int {
	if a.Stride < 1 {
		return 0
	}
	labelled := (a.MCS.Len()-1)/uint64(a.Stride) + 1
	return int(min(labelled, uint64(a.Pool.Len())))
}
