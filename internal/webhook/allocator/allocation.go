package allocator

import (
	"encoding/json"
	"fmt"
	"math/big"
	"math/bits"
	"slices"

	internalv1 "github.com/openshift/api/securityinternal/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity/uidrange"
	"github.com/vestige-k8s/vestige/internal/webhook/names"
)

const (
	// notesAnnotation holds what a RangeAllocation has no field for.
	notesAnnotation = names.Domain + "/allocator"
	notesVersion    = 1

	// Together these keep the notes below the API server's 256 KiB for annotations.
	maxReservations = 1000
	maxFreed        = 1024
)

// allocation is the content of the RangeAllocation.
type allocation struct {
	pool uidrange.Pool
	// taken has bit i set if block i is held or reserved. It is stored as OpenShift stores it.
	taken big.Int
	notes
}

type notes struct {
	Version int `json:"version"`
	// Cursor is where the search for a free block starts. It only moves on, so a block that is
	// freed behind it waits for a whole turn of the pool.
	Cursor int `json:"cursor"`
	// Freed lists the blocks freed last, oldest first. The cursor passes over them.
	Freed        []int         `json:"freed,omitempty"`
	Reservations []reservation `json:"reservations,omitempty"`
}

// reservation protects a range from admission until its namespace has been seen stored.
type reservation struct {
	Range storedBlock `json:"range"`
	// Name and UID are filled when they become known: mutating admission sees no UID, and
	// under generateName no name.
	Name    string    `json:"name,omitempty"`
	UID     types.UID `json:"uid,omitempty"`
	Preset  bool      `json:"preset,omitempty"`
	Expires int64     `json:"expires"`
}

type storedBlock struct{ uidrange.Block }

func (b storedBlock) MarshalText() ([]byte, error) { return []byte(b.String()), nil }

func (b *storedBlock) UnmarshalText(text []byte) (err error) {
	b.Block, err = uidrange.ParseBlock(string(text))
	return err
}

func newAllocation(pool uidrange.Pool) *allocation {
	return &allocation{pool: pool, notes: notes{Version: notesVersion}}
}

// decode reads a RangeAllocation, which need not have notes: OpenShift's has none.
func decode(stored *internalv1.RangeAllocation, pool uidrange.Pool) (*allocation, error) {
	if stored.Range != pool.String() {
		return nil, fmt.Errorf("conflicting UID range; expected %s, got %q", pool, stored.Range)
	}
	l := newAllocation(pool)
	if l.taken.SetBytes(stored.Data).BitLen() > pool.Len() {
		return nil, fmt.Errorf("it marks more blocks than the %d of the pool", pool.Len())
	}
	text, ok := stored.Annotations[notesAnnotation]
	if !ok {
		l.Cursor = l.taken.BitLen() % pool.Len()
		return l, nil
	}
	if err := json.Unmarshal([]byte(text), &l.notes); err != nil {
		return nil, fmt.Errorf("annotation %s: %w", notesAnnotation, err)
	}
	if l.Version != notesVersion {
		return nil, fmt.Errorf("it has format version %d, and this vestige reads only %d", l.Version, notesVersion)
	}
	outside := func(i int) bool { return i < 0 || i >= pool.Len() }
	if outside(l.Cursor) || slices.ContainsFunc(l.Freed, outside) {
		return nil, fmt.Errorf("annotation %s names a block outside the pool", notesAnnotation)
	}
	return l, nil
}

// encode returns a copy of stored with the allocation's content.
func (l *allocation) encode(stored *internalv1.RangeAllocation) (*internalv1.RangeAllocation, error) {
	text, err := json.Marshal(l.notes)
	if err != nil {
		return nil, err
	}
	out := stored.DeepCopy()
	out.Name, out.Range, out.Data = names.RangeAllocation, l.pool.String(), l.taken.Bytes()
	metav1.SetMetaDataAnnotation(&out.ObjectMeta, notesAnnotation, string(text))
	return out, nil
}

// mark records every block of the pool that the range touches as taken.
func (l *allocation) mark(r uidrange.Block) { markIn(&l.taken, l.pool, r) }

func markIn(bitmap *big.Int, pool uidrange.Pool, r uidrange.Block) {
	for i, end := touched(pool, r); i < end; i++ {
		bitmap.SetBit(bitmap, i, 1)
	}
}

// knowsFree reports whether the bitmap alone shows that nobody holds any of the range.
func (l *allocation) knowsFree(r uidrange.Block) bool {
	if r.Start < l.pool.Start || r.End > l.block(l.pool.Len()-1).End {
		return false
	}
	for i, end := touched(l.pool, r); i < end; i++ {
		if l.taken.Bit(i) == 1 {
			return false
		}
	}
	return true
}

// take marks and returns the free block that has gone unused for longest.
func (l *allocation) take(usable func(uidrange.Block) bool) (uidrange.Block, bool) {
	var recent big.Int
	for _, i := range l.Freed {
		recent.SetBit(&recent, i, 1)
	}
	free := func(i int) bool { return l.taken.Bit(i) == 0 && usable(l.block(i)) }
	size := l.pool.Len()
	for step := range size {
		if i := (l.Cursor + step) % size; recent.Bit(i) == 0 && free(i) {
			l.Cursor = (i + 1) % size
			l.taken.SetBit(&l.taken, i, 1)
			return l.block(i), true
		}
	}
	at := slices.IndexFunc(l.Freed, free)
	if at < 0 {
		return uidrange.Block{}, false
	}
	i := l.Freed[at]
	l.Freed = slices.Delete(l.Freed, at, at+1)
	l.taken.SetBit(&l.taken, i, 1)
	return l.block(i), true
}

// release frees a block and puts it last in line.
func (l *allocation) release(i int) {
	l.taken.SetBit(&l.taken, i, 0)
	l.Freed = append(slices.DeleteFunc(l.Freed, func(j int) bool { return i == j }), i)
	l.Freed = l.Freed[max(0, len(l.Freed)-maxFreed):]
}

// unheld returns the taken blocks that neither a reservation nor one of the holders accounts for.
func (l *allocation) unheld(holders []holder) []int {
	var held big.Int
	for _, h := range holders {
		markIn(&held, l.pool, h.block)
	}
	for _, r := range l.Reservations {
		markIn(&held, l.pool, r.Range.Block)
	}
	var blocks []int
	for i := range held.AndNot(&l.taken, &held).BitLen() {
		if held.Bit(i) == 1 {
			blocks = append(blocks, i)
		}
	}
	return blocks
}

func (l *allocation) freeBlocks() int {
	free := l.pool.Len()
	for _, word := range l.taken.Bits() {
		free -= bits.OnesCount(uint(word))
	}
	return free
}

// touched returns the half-open run of the pool's blocks that share an ID with the range.
func touched(pool uidrange.Pool, r uidrange.Block) (first, end int) {
	first, last, ok := pool.Overlapping(r)
	if !ok {
		return 0, 0
	}
	return first, last + 1
}

// block returns block i, which must be in the pool.
func (l *allocation) block(i int) uidrange.Block {
	block, _ := l.pool.Block(i)
	return block
}
