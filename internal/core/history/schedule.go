package history

import (
	"fmt"
	"slices"
	"strings"
)

// Schedule is a setting that changes along a history, such as the applier.
type Schedule []Change

// Change is a value that holds from one release on; from the first if From is "".
type Change struct{ From, Value string }

// ParseSchedule reads flag values of the forms VALUE and VERSION=VALUE.
func ParseSchedule(specs []string) (Schedule, error) {
	var s Schedule
	for _, spec := range specs {
		change := Change{Value: spec}
		if from, value, ok := strings.Cut(spec, "="); ok {
			if from == "" {
				return nil, fmt.Errorf("%q has no release before the =", spec)
			}
			change = Change{from, value}
		}
		if change.Value == "" {
			return nil, fmt.Errorf("%q has no value", spec)
		}
		if i := slices.IndexFunc(s, func(c Change) bool { return c.From == change.From }); i >= 0 && s[i] != change {
			return nil, fmt.Errorf("%q and %q are given for the same releases; write VERSION=VALUE for a change at a release", s[i].Value, change.Value)
		}
		s = append(s, change)
	}
	slices.SortStableFunc(s, func(a, b Change) int {
		if a.From == "" || b.From == "" {
			return len(a.From) - len(b.From)
		}
		return CompareNames(a.From, b.From)
	})
	return s, nil
}

// At returns the value for a release, or "".
func (s Schedule) At(release string) string {
	_, versioned := ParseVersion(release)
	for _, change := range slices.Backward(s) {
		_, fromVersioned := ParseVersion(change.From)
		if change.From == "" || (versioned || fromVersioned) && CompareNames(change.From, release) <= 0 ||
			NewIndex([]string{release}).Find(change.From) == 0 {
			return change.Value
		}
	}
	return ""
}
