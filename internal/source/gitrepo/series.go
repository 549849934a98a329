package gitrepo

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/source/chart"
	"github.com/vestige-k8s/vestige/internal/source/medium"
	"github.com/vestige-k8s/vestige/internal/source/tree"
)

// pickSeries keeps the releases of the product at the path, where a repository tags several.
func (s *survey) pickSeries(all []release) ([]release, error) {
	if len(s.Refs) > 0 && len(s.Series) == 0 {
		return all, nil
	}
	series, wanted := medium.GroupSeries(names(all)), s.Series
	if len(wanted) == 0 && len(series) > 1 {
		wanted = s.guessSeries(all)
		if len(wanted) > 0 {
			others := slices.DeleteFunc(slices.Sorted(maps.Keys(series)), func(name string) bool { return slices.Contains(wanted, name) })
			if len(others) > 0 {
				s.notef("The releases are the tags of series %s, not of %s. Choose otherwise with --series.", strings.Join(wanted, " and "), medium.Brief(others))
			}
		}
	}
	picked, err := series.Pick(wanted, "the tags of "+s.location)
	if err != nil {
		return nil, err
	}
	isPicked := map[string]bool{}
	for _, name := range picked {
		isPicked[name] = true
	}
	return slices.DeleteFunc(all, func(r release) bool { return !isPicked[r.name] }), nil
}

// guessSeries returns the series that the evidence singles out, or none.
func (s *survey) guessSeries(all []release) []string {
	bySeries := map[string][]release{}
	for _, r := range all {
		if r.path != "" {
			series := medium.SeriesOf(r.name)
			bySeries[series] = append(bySeries[series], r)
		}
	}
	product := s.productNames(all)
	where := func(keep func(series string) bool) []string {
		return slices.DeleteFunc(slices.Sorted(maps.Keys(bySeries)), func(series string) bool { return !keep(series) })
	}
	// A chart's own version in each tag is the best evidence, since an application
	// and its chart often share a name; then come names, the closest first.
	versioned := where(func(series string) bool { return followsChart(bySeries[series]) })
	exact := where(func(series string) bool { return slices.Contains(product, path.Base(series)) || series == s.Paths[0] })
	loose := where(func(series string) bool { return slices.Contains(product, withoutChartWords(series)) })
	both := where(func(series string) bool { return slices.Contains(versioned, series) && slices.Contains(exact, series) })
	unnamed := where(func(series string) bool { return slices.Contains(versioned, series) && withoutChartWords(series) == "" })
	looseAndVersioned := where(func(series string) bool { return slices.Contains(versioned, series) && slices.Contains(loose, series) })
	for _, found := range [][]string{both, looseAndVersioned, unnamed, exact, loose, versioned, where(func(string) bool { return true })} {
		if len(found) == 1 {
			return withPredecessor(found[0], bySeries)
		}
	}
	return nil
}

// productNames returns what the thing at the path may be called in a tag.
func (s *survey) productNames(all []release) []string {
	product := strings.Split(s.Paths[0], "/")
	// A folder such as app/deploy is named by its parent.
	if last := product[len(product)-1]; !slices.Contains([]string{"deploy", "manifests", "config", "k8s", "kubernetes", "chart", "helm"}, last) {
		product = []string{last}
	}
	newest := all[len(all)-1]
	if s.working != nil {
		newest = *s.working
	}
	if name, _ := newest.chart(); name != "" {
		product = append(product, name)
	}
	return product
}

// withoutChartWords turns helm-chart-app and app-chart into app, and helm-chart into "".
func withoutChartWords(series string) string {
	words := strings.FieldsFunc(series, func(r rune) bool { return r == '-' || r == '/' || r == '_' })
	return strings.Join(slices.DeleteFunc(words, func(word string) bool { return word == "helm" || word == "chart" || word == "charts" }), "-")
}

// withPredecessor adds the bare tags that a project used before it gave its tags a prefix.
func withPredecessor(series string, bySeries map[string][]release) []string {
	bare, first := bySeries[medium.BareSeries], bySeries[series][0]
	if series == medium.BareSeries || len(bare) == 0 {
		return []string{series}
	}
	last := bare[len(bare)-1]
	if name, _ := last.chart(); name != "" && !followsChart(bare) ||
		history.CompareNames(last.name, first.name) >= 0 || last.commit.Committer.When.After(first.commit.Committer.When) {
		return []string{series}
	}
	return []string{medium.BareSeries, series}
}

// followsChart reports whether most of the newest tags bear the version of the chart in them.
func followsChart(releases []release) bool {
	const sample = 10
	releases = releases[max(0, len(releases)-sample):]
	agree := 0
	for _, r := range releases {
		if _, version := r.chart(); version != "" && history.CompareNames(version, r.name) == 0 {
			agree++
		}
	}
	return 2*agree > len(releases)
}

// chart returns the name and version of the chart at the release's path, if it is one.
func (r release) chart() (name, version string) {
	if r.path == "" {
		return "", ""
	}
	return chart.Identify(tree.Tree{FS: r.files, Root: r.path})
}
