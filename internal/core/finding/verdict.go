package finding

import (
	"cmp"
	"slices"
)

// Unread is something that the answer needs and that could not be read. Unlike an
// Unknown, better input settles it, so a run that has one does not pass.
type Unread struct {
	What string `json:"what"`
	// Why gives the cause, and what would settle it.
	Why string `json:"why"`
}

// SortUnread returns the entries in order and without repeats, and never nil.
func SortUnread(unread []Unread) []Unread {
	return orEmpty(slices.Compact(slices.SortedFunc(slices.Values(unread), func(a, b Unread) int {
		return cmp.Or(cmp.Compare(a.What, b.What), cmp.Compare(a.Why, b.Why))
	})))
}

// Verdict is how a run ends.
type Verdict string

// The verdicts.
const (
	Failed     Verdict = "failed"
	Incomplete Verdict = "incomplete"
	Passed     Verdict = "passed"
)

// Verdict judges the report at its FailOn. A finding is a finding whatever else is unread.
func (r *Report) Verdict() Verdict {
	switch {
	case r.Fails(r.FailOn):
		return Failed
	case len(r.Unread) > 0:
		return Incomplete
	}
	return Passed
}
