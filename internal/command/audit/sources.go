package audit

import (
	"fmt"
	"slices"
	"strings"

	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/snapshot"
	helmtool "github.com/vestige-k8s/vestige/internal/sim/applier/helm"
)

// Sources are those of --history. The zero value is none.
type Sources struct {
	Names []string
	// Open reads some of them as one history. Keep, unless it is nil, picks the versions to read.
	Open func(names []string, keep func(version string) bool) (*history.History, error)
}

// openedHistory is a history, and the sources that it came from.
type openedHistory struct {
	*history.History
	names []string
}

// candidates returns the Helm releases whose records a chart may add to. Flags that describe the route take the records' place.
func (o *Options) candidates() []*helmRelease {
	describesRoute := slices.ContainsFunc(o.Replay.Appliers, func(name string) bool { return name != helmtool.V3 && name != helmtool.V4 })
	if describesRoute || o.Version != "" || len(o.Replay.Born) > 0 {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(o.releases), func(r *helmRelease) bool { return !r.readable() || r.takenOver || !o.Release.names(r.revisions) })
}

// releasesOf returns the candidates that a history is the chart of.
func (o *Options) releasesOf(h *history.History) []*helmRelease {
	return slices.DeleteFunc(o.candidates(), func(r *helmRelease) bool {
		return newest(h).Format != history.Chart || o.Release.Name == "" && !slices.ContainsFunc(r.revisions, func(record snapshot.HelmRevision) bool {
			return slices.ContainsFunc(h.Releases, func(release *history.Release) bool { return release.ChartName == record.Chart })
		})
	})
}

// onRoute reports whether a version is the target, or one that a candidate went through or may have been born in.
func (o *Options) onRoute(version string) bool {
	index := history.NewIndex([]string{version})
	return o.looksAhead() && index.Find(o.Replay.To) == 0 || slices.ContainsFunc(o.candidates(), func(r *helmRelease) bool {
		return !r.bornKnown() && history.CompareNames(version, r.revisions[len(r.revisions)-1].Version) < 0 ||
			slices.ContainsFunc(r.revisions, func(record snapshot.HelmRevision) bool { return index.Find(record.Version) == 0 })
	})
}

// open reads only the versions on the cluster's route, if those turn out to be a recorded release's chart.
func (o *Options) open(sources Sources, names []string) (openedHistory, error) {
	if len(o.candidates()) > 0 {
		if h, err := sources.Open(names, o.onRoute); err == nil && len(o.releasesOf(h)) > 0 && o.hasTarget(h) {
			return openedHistory{h, names}, nil
		}
	}
	h, err := sources.Open(names, nil)
	return openedHistory{h, names}, err
}

func (o *Options) hasTarget(h *history.History) bool {
	return !o.looksAhead() || history.NewIndex(h.Names()).Find(o.Replay.To) >= 0
}

// histories merges the sources into one history, unless they are the charts of different releases.
func (o *Options) histories(sources Sources) ([]openedHistory, error) {
	if sources.Open == nil {
		return nil, nil
	}
	groups := [][]string{sources.Names}
	if len(sources.Names) > 1 && len(o.candidates()) > 0 {
		groups = o.byChart(sources)
	}
	var all []openedHistory
	var unrecorded []string
	for _, names := range groups {
		h, err := o.open(sources, names)
		if err != nil {
			return nil, err
		}
		all = append(all, h)
		if len(o.releasesOf(h.History)) == 0 {
			unrecorded = append(unrecorded, newest(h.History).ChartName)
		}
	}
	if len(unrecorded) > 1 {
		return nil, fmt.Errorf("--history: no Helm release here has the charts %s; audit those one at a time", strings.Join(unrecorded, " and "))
	}
	return all, nil
}

// byChart groups the sources by their chart. One that a release had under two names is one chart.
func (o *Options) byChart(sources Sources) (groups [][]string) {
	var charts []string
	for _, name := range sources.Names {
		h, err := o.open(sources, []string{name})
		if err != nil || newest(h.History).Format != history.Chart {
			return [][]string{sources.Names}
		}
		chart := newest(h.History).ChartName
		if releases := o.releasesOf(h.History); len(releases) > 0 {
			chart = releases[0].revisions[0].Chart
		}
		if i := slices.Index(charts, chart); i >= 0 {
			groups[i] = append(groups[i], name)
		} else {
			charts, groups = append(charts, chart), append(groups, []string{name})
		}
	}
	return groups
}
