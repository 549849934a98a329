package uidrange

import (
	"errors"
	"fmt"
	"regexp"
	"sync"
)

// levelPattern allows the categories c0 to c1023, singly or as ranges.
var levelPattern = sync.OnceValue(func() *regexp.Regexp {
	const category = `c(\d{1,3}|10[01]\d|102[0-3])`
	const level = `s\d+(:` + category + `([.,]` + category + `)*)?`
	return regexp.MustCompile(`^` + level + `(-` + level + `)?$`)
})

// Fault says what is wrong with the value of one of the three annotations, as the rest of a sentence about it.
func Fault(key, value string) error {
	if key == MCSAnnotation {
		if !levelPattern().MatchString(value) {
			return errors.New("is not an SELinux level, such as s0:c24,c9")
		}
		return nil
	}
	blocks, err := ParseBlocks(value)
	if key == UIDRangeAnnotation {
		blocks = make([]Block, 1)
		blocks[0], err = ParseBlock(value)
	}
	if err != nil {
		return fmt.Errorf("is not START/SIZE or START-END: %w", err)
	}
	for _, block := range blocks {
		if block.Empty() {
			return errors.New("ends before it starts, so it holds no ID")
		}
	}
	return nil
}
