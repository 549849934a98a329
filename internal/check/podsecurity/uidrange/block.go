// Package uidrange is the arithmetic behind a namespace's UID range: blocks of IDs,
// the pool they are cut from, and the SELinux MCS label that goes with each.
package uidrange

import (
	"fmt"
	"strconv"
	"strings"

	securityv1 "github.com/openshift/api/security/v1"
)

// The namespace annotations from which SCC admission takes its IDs and level.
const (
	UIDRangeAnnotation           = securityv1.UIDRangeAnnotation
	SupplementalGroupsAnnotation = securityv1.SupplementalGroupsAnnotation
	MCSAnnotation                = securityv1.MCSAnnotation
)

// Block is the IDs from Start to End, inclusive. OpenShift accepts a block whose
// End is below its Start; such a block is empty.
type Block struct {
	Start, End uint32
}

// ParseBlock reads start/size or start-end. It is as lenient as OpenShift, which
// ignores leading spaces and trailing text and lets the end wrap around, and its
// errors are the ones that OpenShift's messages quote.
func ParseBlock(text string) (Block, error) {
	start, size, sized := strings.Cut(text, "/")
	if !sized {
		first, last, err := scanPair(text, "%d-%d")
		return Block{first, last}, err
	}
	// Every pod's admission parses blocks, so the usual form avoids Sscanf.
	first, errStart := strconv.ParseUint(start, 10, 32)
	count, errSize := strconv.ParseUint(size, 10, 32)
	if errStart == nil && errSize == nil {
		return sizedBlock(uint32(first), uint32(count)), nil
	}
	a, b, err := scanPair(text, "%d/%d")
	if err != nil {
		return Block{}, err
	}
	return sizedBlock(a, b), nil
}

func sizedBlock(start, size uint32) Block { return Block{start, start + size - 1} }

func scanPair(text, format string) (uint32, uint32, error) {
	var a, b uint32
	if _, err := fmt.Sscanf(text, format, &a, &b); err != nil {
		return 0, 0, err
	}
	return a, b, nil
}

// ParseBlocks reads the comma-separated blocks of [SupplementalGroupsAnnotation].
func ParseBlocks(text string) ([]Block, error) {
	var blocks []Block
	for part := range strings.SplitSeq(text, ",") {
		block, err := ParseBlock(part)
		if err != nil {
			return nil, err
		}
		blocks = append(blocks, block)
	}
	return blocks, nil
}

// String returns the block as start/size.
func (b Block) String() string { return fmt.Sprintf("%d/%d", b.Start, b.Size()) }

// Size returns the size as written in start/size. See [Block.Empty] before trusting it.
func (b Block) Size() uint32 { return b.End - b.Start + 1 }

// Empty reports whether the block holds no ID.
func (b Block) Empty() bool { return b.End < b.Start }

// Contains reports whether id lies in the block.
func (b Block) Contains(id int64) bool { return int64(b.Start) <= id && id <= int64(b.End) }

// Overlaps reports whether some ID lies in both blocks.
func (b Block) Overlaps(other Block) bool {
	return !b.Empty() && !other.Empty() && b.Start <= other.End && other.Start <= b.End
}
