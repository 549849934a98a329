package gitrepo

import (
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/source/medium"
)

// series is the tags of one prefix that hold the path, in version order.
type series struct {
	name     string
	releases []*release
}

// latest returns the tag that was made last.
func (c series) latest() *release {
	return slices.MaxFunc(c.releases, func(a, b *release) int {
		return cmp.Or(a.date().Compare(b.date()), history.CompareNames(a.name, b.name))
	})
}

// pickSeries keeps the releases of the product at the path, where a repository tags several.
func (s *survey) pickSeries(all []*release) ([]*release, error) {
	if len(s.Refs) > 0 && len(s.Series) == 0 {
		return all, nil
	}
	grouped := medium.GroupSeries(names(all))
	if len(s.Series) == 0 && len(grouped) > 1 {
		return s.weighSeries(all)
	}
	_, err := grouped.Pick(s.Series, "the tags of "+s.location)
	return slices.DeleteFunc(all, func(r *release) bool { return len(s.Series) > 0 && !slices.Contains(s.Series, medium.SeriesOf(r.name)) }), err
}

// weighSeries narrows the series by each kind of evidence in turn, the strongest first.
func (s *survey) weighSeries(all []*release) ([]*release, error) {
	left, product := seriesHoldingPath(all), s.productNames(all)
	if len(left) == 0 {
		return all, nil
	}
	const bearVersion = "they bear the chart's version"
	reason := "only they hold " + s.Paths[0]
	narrow := func(why string, keep func(series) bool) {
		if kept := slices.DeleteFunc(slices.Clone(left), func(c series) bool { return !keep(c) }); len(kept) > 0 && len(kept) < len(left) {
			left, reason = kept, why
		}
	}
	exact := func(c series) bool { return slices.Contains(product, path.Base(c.name)) || c.name == s.Paths[0] }
	named := func(c series) bool { return exact(c) || slices.Contains(product, withoutCommonWords(c.name)) }
	own := slices.DeleteFunc(slices.Clone(left), func(c series) bool { return !named(c) && namesAnotherFolder(c) })
	narrow("the others are named for other folders", func(c series) bool {
		// Charts that are released together share the tags of one of them.
		return slices.ContainsFunc(own, func(o series) bool { return o.name == c.name }) ||
			followsChart(c.releases) && !slices.ContainsFunc(own, func(o series) bool { return !outlives(c, o) })
	})
	related := left
	narrow("the others are pre-releases", func(c series) bool {
		return slices.ContainsFunc(c.releases, func(r *release) bool { return !medium.IsPreRelease(r.name) })
	})
	narrow("they went on changing "+s.Paths[0], func(c series) bool {
		return !slices.ContainsFunc(related, func(other series) bool { return outlives(other, c) })
	})
	narrow(bearVersion, func(c series) bool { return followsChart(c.releases) })
	narrow("they are named for it", exact)
	narrow("they are named for it", named)
	narrow("the others are named for something else", func(c series) bool { return withoutCommonWords(c.name) == "" || c.name == medium.BareSeries })
	if name, _ := left[0].latest().chart(); name != "" {
		narrow("they are named for a chart", func(c series) bool { return strings.Contains(c.name, "chart") || strings.Contains(c.name, "helm") })
	}
	narrow("they have no prefix", func(c series) bool { return c.name == medium.BareSeries })
	if len(left) > 1 {
		split := medium.Series{}
		for _, c := range left {
			split[c.name] = names(c.releases)
		}
		return nil, fmt.Errorf("the tags of %s form %d series that may each be the releases of %s; choose with --series:%s", s.location, len(left), s.Paths[0], split)
	}
	if followsChart(left[0].releases) {
		reason = bearVersion
	}
	return s.takeSeries(all, left[0], related, reason), nil
}

// takeSeries returns the tags of the chosen series, with the releases that were tagged under another prefix, and says so.
func (s *survey) takeSeries(all []*release, chosen series, related []series, reason string) []*release {
	taken, also := map[*release]bool{}, ""
	versions := names(chosen.releases)
	for _, other := range related {
		if other.name == chosen.name {
			continue
		}
		index, before := history.NewIndex(versions), len(versions)
		bearsVersion, precedes := followsChart(chosen.releases), other.precedes(chosen)
		for _, r := range other.releases {
			if (bearsVersion && r.agrees() || precedes) && index.Find(r.name) < 0 {
				taken[r], versions = true, append(versions, r.name)
			}
		}
		if n := len(versions) - before; n > 0 {
			also += fmt.Sprintf(", with %d of series %s", n, other.name)
		}
	}
	s.notef("The releases are the tags of series %s, as %s%s. Choose otherwise with --series.", chosen.name, reason, also)
	return slices.DeleteFunc(all, func(r *release) bool { return !taken[r] && medium.SeriesOf(r.name) != chosen.name })
}

func seriesHoldingPath(all []*release) (found []series) {
	byName := map[string][]*release{}
	for _, r := range all {
		if name := medium.SeriesOf(r.name); r.path != "" {
			byName[name] = append(byName[name], r)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		found = append(found, series{name, byName[name]})
	}
	return found
}

// namesAnotherFolder recognises the tags of a Go module such as api/, and those of a neighbouring chart.
func namesAnotherFolder(c series) bool {
	r := c.latest()
	if withoutCommonWords(c.name) == "" {
		return false
	}
	for dir := r.path; dir != "."; {
		dir = path.Dir(dir)
		for _, name := range [...]string{c.name, withoutCommonWords(c.name)} {
			folder := path.Join(dir, name)
			if info, err := fs.Stat(r.files, folder); err == nil && info.IsDir() && !strings.HasPrefix(r.path+"/", folder+"/") {
				return true
			}
		}
	}
	return false
}

// outlives reports whether one series went on to release the path several times after another had ended.
func outlives(live, dead series) bool {
	// Between two releases of a chart, its application may well be tagged with a change or two.
	const several = 3
	last := dead.latest()
	states := map[string]bool{last.state(): true}
	for _, r := range live.releases {
		_, version := r.chart()
		_, lastVersion := last.chart()
		isLater := r.date().After(last.date()) || r.date().Equal(last.date()) && history.CompareNames(cmp.Or(version, r.name), cmp.Or(lastVersion, last.name)) > 0
		if isLater && live.name != dead.name && !medium.IsPreRelease(r.name) {
			states[r.state()] = true
		}
	}
	return len(states) > several
}

// precedes reports whether a project gave its tags another prefix, and went on counting.
func (c series) precedes(next series) bool {
	last, first := c.releases[len(c.releases)-1], next.releases[0]
	if name, _ := last.chart(); name != "" && followsChart(next.releases) {
		return false
	}
	return history.CompareNames(last.name, first.name) < 0 && !c.latest().date().After(first.date())
}

// productNames returns what the thing at the path may be called in a tag.
func (s *survey) productNames(all []*release) []string {
	product := strings.Split(s.Paths[0], "/")
	// A folder such as app/deploy or app/overlays/prod is named by its parent.
	isLayout := func(name string) bool {
		return slices.Contains([]string{"deploy", "manifests", "config", "k8s", "kubernetes", "kustomize", "overlays", "base", "chart", "helm"}, name)
	}
	if name, _ := cmp.Or(s.working, all[len(all)-1]).chart(); name != "" && !isLayout(product[len(product)-1]) {
		return []string{product[len(product)-1], name}
	} else if name != "" {
		return append(product, name)
	}
	if !slices.ContainsFunc(product, isLayout) {
		return product[len(product)-1:]
	}
	return product
}

// withoutCommonWords turns helm-chart-app and app-chart into app, and chart-release into "".
func withoutCommonWords(series string) string {
	words := strings.FieldsFunc(series, func(r rune) bool { return r == '-' || r == '/' || r == '_' })
	return strings.Join(slices.DeleteFunc(words, func(word string) bool {
		return slices.Contains([]string{"helm", "chart", "charts", "release", medium.BareSeries}, word)
	}), "-")
}

// followsChart reports whether most of the newest tags bear the version of the chart in them.
func followsChart(releases []*release) bool {
	const sample = 10
	agree, seen := 0, 0
	for _, r := range slices.Backward(releases) {
		if seen < sample && !medium.IsPreRelease(r.name) {
			seen++
			if r.agrees() {
				agree++
			}
		}
	}
	return 2*agree > seen
}
