// Package history holds releases, their order, and the hops between them.
package history

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/vestige-k8s/vestige/internal/core/finding"
)

// MaxReleases is the most releases that a history may hold.
const MaxReleases = 5000

// ErrTooManyReleases reports a history above MaxReleases.
var ErrTooManyReleases = errors.New("more than the limit of 5,000 releases; raise the floor with --since")

// History is a list of releases, oldest first.
type History struct {
	Releases []*Release
	// Listed names every release that the sources hold, also those that were not read.
	Listed []string
	// Notices tell the user what the sources left out or could not vouch for.
	Notices []string
	// Unread is what the sources should hold and do not. It makes a run incomplete.
	Unread []finding.Unread
	// Omitted are the old releases that do not load or render, oldest first.
	Omitted []Omission
}

// New sorts releases by version. Those that have none follow in the order
// given, and a working tree comes last.
func New(releases []*Release) (*History, error) {
	if len(releases) > MaxReleases {
		return nil, ErrTooManyReleases
	}
	byName := make(map[string]*Release, len(releases))
	for _, r := range releases {
		if other := byName[r.Name]; other != nil {
			return nil, fmt.Errorf("release %s is in both %s and %s; give only one of them", r.Name, other.Origin, r.Origin)
		}
		byName[r.Name] = r
	}
	sorted := slices.Clone(releases)
	slices.SortStableFunc(sorted, func(a, b *Release) int {
		switch {
		case a.WorkingTree == b.WorkingTree:
			return CompareNames(a.Name, b.Name)
		case a.WorkingTree:
			return 1
		}
		return -1
	})
	return &History{Releases: sorted}, nil
}

// Names lists the releases' names, oldest first.
func (h *History) Names() []string {
	names := make([]string, len(h.Releases))
	for i, r := range h.Releases {
		names[i] = r.Name
	}
	return names
}

// Find returns the index of the release that a version means, or an error that lists the releases.
func (h *History) Find(version string) (int, error) {
	names := h.Names()
	if i := NewIndex(names).Find(version); i >= 0 {
		return i, nil
	}
	for _, o := range h.Omitted {
		if NewIndex([]string{o.Release.Name}).Find(version) == 0 {
			return 0, fmt.Errorf("release %s: %w", o.Release.Name, o.Release.Locate(o.Err))
		}
	}
	if NewIndex(h.Listed).Find(version) >= 0 {
		return 0, fmt.Errorf("release %s is left out: it comes after the target, or --since, --skip or --pre-releases excludes it", version)
	}
	const shown = 30
	if len(names) > shown {
		names = append([]string{"…"}, names[len(names)-shown:]...)
	}
	return 0, fmt.Errorf("no release %q; the releases are %s", version, strings.Join(names, ", "))
}

// Index finds releases by the versions that users, clusters and metadata call them.
type Index struct {
	byName, byVersion, bySeries map[string]int
}

// NewIndex indexes release names.
func NewIndex(names []string) Index {
	x := Index{map[string]int{}, map[string]int{}, map[string]int{}}
	for i, name := range names {
		x.byName[name] = i
		if v, ok := ParseVersion(name); ok {
			x.byVersion[versionKey(v)] = i
			if len(v.Numbers) == 2 && v.Pre == "" {
				x.bySeries[seriesKey(v)] = i
			}
		}
	}
	return x
}

// Find returns the position of the release with that name, else of the one with
// an equal version, else of its minor: 4.8.11 means 4.8. It is -1 if there is none.
func (x Index) Find(version string) int {
	if i, ok := x.byName[version]; ok {
		return i
	}
	v, ok := ParseVersion(version)
	if !ok {
		return -1
	}
	if i, ok := x.byVersion[versionKey(v)]; ok {
		return i
	}
	if i, ok := x.bySeries[seriesKey(v)]; ok {
		return i
	}
	return -1
}

func versionKey(v Version) string {
	numbers := v.Numbers
	for len(numbers) > 0 && numbers[len(numbers)-1] == 0 {
		numbers = numbers[:len(numbers)-1]
	}
	return fmt.Sprint(numbers, v.Pre)
}

func seriesKey(v Version) string { return fmt.Sprint(v.Number(0), v.Number(1)) }
