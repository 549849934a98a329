package history

import (
	"errors"
	"fmt"
	"slices"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/manifest"
)

// BrokenError is a fault for which the release's own tool could not install it either, so it had no users.
type BrokenError struct{ Err error }

func (e *BrokenError) Error() string { return e.Err.Error() }
func (e *BrokenError) Unwrap() error { return e.Err }

// Broken marks a fault as a BrokenError.
func Broken(err error) error { return &BrokenError{err} }

// InvalidSchemaError is a values.schema.json that is no valid schema. Helm let most such faults pass until 3.18.5.
type InvalidSchemaError struct{ Err error }

func (e *InvalidSchemaError) Error() string { return e.Err.Error() }
func (e *InvalidSchemaError) Unwrap() error { return e.Err }

// Omission is an old release that does not load or render.
type Omission struct {
	Release *Release
	Err     error
}

// HadUsers reports whether anyone may have installed the release. Unless it is plainly broken, someone did.
func (o Omission) HadUsers() bool {
	_, broken := errors.AsType[*BrokenError](o.Err)
	return !broken
}

// Without returns the history less some releases, which it remembers. It fails
// if that leaves nothing to upgrade from and nothing unread, which would look like a clean result.
func (h *History) Without(omitted []Omission) (*History, error) {
	if len(omitted) == 0 {
		return h, nil
	}
	rest := *h
	rest.Releases = slices.DeleteFunc(slices.Clone(h.Releases), func(r *Release) bool {
		return slices.ContainsFunc(omitted, func(o Omission) bool { return o.Release == r })
	})
	if len(rest.Releases) < 2 && !slices.ContainsFunc(slices.Concat(h.Omitted, omitted), Omission.HadUsers) {
		newest := omitted[len(omitted)-1]
		return nil, Fault(h.Releases, slices.Index(h.Releases, newest.Release), newest.Err)
	}
	rest.Omitted = slices.Concat(h.Omitted, omitted)
	slices.SortStableFunc(rest.Omitted, func(a, b Omission) int { return CompareNames(a.Release.Name, b.Release.Name) })
	return &rest, nil
}

// From returns the history for clusters born in a release or later, which never met the releases omitted before it.
func (h *History) From(birth *Release) *History {
	rest := *h
	rest.Omitted = slices.DeleteFunc(slices.Clone(h.Omitted), func(o Omission) bool { return CompareNames(o.Release.Name, birth.Name) < 0 })
	return &rest
}

// BrokenNotices names, in at most one notice, the releases that were left out as they had no users.
func (h *History) BrokenNotices() []string {
	broken := slices.DeleteFunc(slices.Clone(h.Omitted), Omission.HadUsers)
	if len(broken) == 0 {
		return nil
	}
	newest := broken[len(broken)-1]
	return []string{fmt.Sprintf("Left out, as they cannot be installed: %s. In %s: %s.", h.ranges(broken), newest.Release.Name, newest.Err)}
}

// unreadReleases lists the releases that were left out though they had users, one entry for each cause.
func (h *History) unreadReleases() (unread []finding.Unread) {
	var causes []string
	byCause, last := map[string][]Omission{}, ""
	for _, o := range h.Omitted {
		if !o.HadUsers() {
			continue
		}
		cause := o.Err.Error()
		if fault, ok := errors.AsType[*manifest.Error](o.Err); ok {
			cause = fault.Cause
		}
		if byCause[cause] == nil {
			causes = append(causes, cause)
		}
		byCause[cause], last = append(byCause[cause], o), o.Release.Name
	}
	for _, cause := range causes {
		group, what := byCause[cause], "release "
		if len(group) > 1 {
			what = "releases "
		}
		unread = append(unread, finding.Unread{What: what + h.ranges(group), Why: group[len(group)-1].Err.Error() + "; " + h.wayRound(last)})
	}
	return unread
}

// wayRound gives the one flag that gets past every release up to the named one.
func (h *History) wayRound(last string) string {
	next := slices.IndexFunc(h.Releases, func(r *Release) bool { return CompareNames(r.Name, last) > 0 })
	if next < 0 || next == len(h.Releases)-1 {
		return "if nobody runs it, leave it out with --skip"
	}
	return "if nobody runs anything older, pass --since " + h.Releases[next].Name
}

func (h *History) ranges(omitted []Omission) string {
	names := make([]string, len(omitted))
	for i, o := range omitted {
		names[i] = o.Release.Name
	}
	order := h.Names()
	for _, o := range h.Omitted {
		order = append(order, o.Release.Name)
	}
	slices.SortStableFunc(order, CompareNames)
	return NewAxis(order).Ranges(names)
}
