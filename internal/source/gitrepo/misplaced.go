package gitrepo

import (
	"slices"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/source/medium"
)

// withoutMisplaced drops the tags that sit on the commit of another version. A hop from or to one never happened.
func (s *survey) withoutMisplaced(releases []*release) []*release {
	// Pre-releases are often tagged on the way to a version, and would outvote the releases.
	stable := slices.DeleteFunc(slices.Clone(releases), func(r *release) bool { return medium.IsPreRelease(r.name) })
	otherChart := holdingAnotherChart(stable)
	if len(otherChart) > 0 {
		s.notef("Left out, as the chart in them is of another release: %s.", medium.Brief(names(otherChart)))
	}
	outOfOrder := s.outOfOrder(without(stable, otherChart))
	if len(outOfOrder) > 0 {
		s.notef("Left out, as their commits are out of order with their versions: %s.", medium.Brief(names(outOfOrder)))
	}
	return without(releases, slices.Concat(otherChart, outOfOrder))
}

func without(releases, dropped []*release) []*release {
	return slices.DeleteFunc(slices.Clone(releases), func(r *release) bool { return slices.Contains(dropped, r) })
}

// holdingAnotherChart returns the tags whose chart's version does not fit between those of their
// neighbours. One that only lags, because nobody raised it, is still in its place.
func holdingAnotherChart(releases []*release) (misplaced []*release) {
	// A version that this many commits hold is stamped over when the chart is packaged.
	const placeholderCommits = 4
	agreeing, commits := 0, map[string]map[plumbing.Hash]bool{}
	for _, r := range releases {
		_, version := r.chart()
		if commits[version] == nil {
			commits[version] = map[plumbing.Hash]bool{}
		}
		commits[version][r.commit.Hash] = true
		if r.agrees() {
			agreeing++
		}
	}
	if 3*agreeing < len(releases) {
		return nil
	}
	previous := ""
	for i, r := range releases {
		_, version := r.chart()
		if !r.agrees() && (isPlaceholder(version) || len(commits[version]) >= placeholderCommits) {
			continue
		}
		if !r.agrees() && (previous != "" && history.CompareNames(version, previous) < 0 || isAhead(version, releases[i+1:])) {
			misplaced = append(misplaced, r)
		} else {
			previous = version
		}
	}
	return misplaced
}

// isAhead reports whether a chart's version is that of a later tag, or beyond one that bears its own.
func isAhead(version string, later []*release) bool {
	return slices.ContainsFunc(later, func(r *release) bool {
		// If that tag's chart has gone further still, the chart only counts ahead of the tags.
		_, its := r.chart()
		order := history.CompareNames(version, r.name)
		return order == 0 && history.CompareNames(its, version) <= 0 || order > 0 && r.agrees()
	})
}

// isPlaceholder reports whether a chart's version tells nothing of its release, as 0.0.0 and 1.4.0-dev do.
func isPlaceholder(version string) bool {
	v, ok := history.ParseVersion(version)
	return !ok || medium.IsPreRelease(version) || slices.Max(v.Numbers) == 0
}

// outOfOrder returns as few tags as leave none that descends from a higher version. A tag that bears its chart's version stays.
func (s *survey) outOfOrder(releases []*release) []*release {
	// After this many lower versions and no higher one, the project has started to count anew.
	const restart = 3
	conflicts, dropped := map[*release][]*release{}, map[*release]bool{}
	for i, high := range slices.Backward(releases) {
		descends := func(r *release) bool {
			return !dropped[r] && r.commit.Hash != high.commit.Hash && s.graph.holds(r.commit, high)
		}
		var lower []*release
		for _, low := range releases[:i] {
			if descends(low) && (!low.agrees() || !high.agrees()) && history.CompareNames(low.name, high.name) < 0 {
				lower = append(lower, low)
			}
		}
		if len(lower) >= restart && !high.agrees() && !slices.ContainsFunc(releases[i+1:], descends) {
			dropped[high] = true
			continue
		}
		for _, low := range lower {
			conflicts[low], conflicts[high] = append(conflicts[low], high), append(conflicts[high], low)
		}
	}
	for {
		var worst *release
		for _, r := range releases {
			if len(conflicts[r]) > len(conflicts[worst]) && !r.agrees() {
				worst = r
			}
		}
		if worst == nil {
			return slices.DeleteFunc(slices.Clone(releases), func(r *release) bool { return !dropped[r] })
		}
		for _, other := range conflicts[worst] {
			conflicts[other] = without(conflicts[other], []*release{worst})
		}
		dropped[worst], conflicts[worst] = true, nil
	}
}
