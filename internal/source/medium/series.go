package medium

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/vestige-k8s/vestige/internal/core/history"
)

// BareSeries is the name of the series whose versions have no prefix, such as v1.2.3.
const BareSeries = "v"

// SeriesOf returns what a versioned name is a release of: "app" for app-1.2.3 and app/v1.2.3 alike.
func SeriesOf(name string) string {
	v, _ := history.ParseVersion(name)
	if series := strings.TrimRight(v.Prefix, "-_/@."); series != "" {
		return series
	}
	return BareSeries
}

// Series holds versioned names by what they are releases of, each list oldest first.
type Series map[string][]string

// GroupSeries sorts versioned names into their series.
func GroupSeries(names []string) Series {
	all := Series{}
	for _, name := range slices.SortedStableFunc(slices.Values(names), history.CompareNames) {
		series := SeriesOf(name)
		all[series] = append(all[series], name)
	}
	return all
}

// Pick returns the names in the wanted series, or in the only one if none is
// wanted. The error lists the series; what says whose they are.
func (s Series) Pick(wanted []string, what string) ([]string, error) {
	if len(wanted) == 0 {
		if len(s) > 1 {
			return nil, fmt.Errorf("%s form %d series; choose with --series:%s", what, len(s), s)
		}
		wanted = slices.Collect(maps.Keys(s))
	}
	var names []string
	for _, series := range wanted {
		if s[series] == nil {
			return nil, fmt.Errorf("%s have no series %q; choose with --series:%s", what, series, s)
		}
		names = append(names, s[series]...)
	}
	slices.SortStableFunc(names, history.CompareNames)
	return slices.Compact(names), nil
}

// String lists the series, one a line.
func (s Series) String() string {
	var b strings.Builder
	for _, series := range slices.Sorted(maps.Keys(s)) {
		names := s[series]
		fmt.Fprintf(&b, "\n  --series %s  (%s", series, names[0])
		if len(names) > 1 {
			fmt.Fprintf(&b, " to %s, %d in all", names[len(names)-1], len(names))
		}
		b.WriteString(")")
	}
	return b.String()
}

// Brief joins names for a message, leaving out the middle of a long list.
func Brief(names []string) string {
	const shown = 6
	if len(names) > shown {
		return fmt.Sprintf("%s, … %s (%d in all)", strings.Join(names[:shown-2], ", "), names[len(names)-1], len(names))
	}
	return strings.Join(names, ", ")
}

// InSuccession reports whether the names make one line: a single series, or one
// that gained or lost its prefix at some release.
func (s Series) InSuccession() bool {
	bare := s[BareSeries]
	if len(s) != 2 || bare == nil {
		return len(s) == 1
	}
	for series, named := range s {
		if series != BareSeries {
			return history.CompareNames(bare[len(bare)-1], named[0]) < 0 || history.CompareNames(named[len(named)-1], bare[0]) < 0
		}
	}
	return false
}
