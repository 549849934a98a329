package replay

import (
	"context"
	"encoding/binary"
	"runtime"
	"slices"

	"github.com/vestige-k8s/vestige/internal/check/rule"
	"github.com/vestige-k8s/vestige/internal/check/severity"
	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/scenario"
	"github.com/vestige-k8s/vestige/internal/sys/parallel"
)

// upgraded is a whole cluster at the target: one view of each subject.
type upgraded struct {
	views  []*view
	births births
	blames []blame
}

// blame is a hit that the fresh install lacks, with the findings that cause it.
type blame struct {
	hit    rule.Hit
	causes []*result
}

// findConsequences runs the rules on each distinct upgraded cluster.
func (a *analysis) findConsequences(ctx context.Context) error {
	if !slices.ContainsFunc(a.results(), func(r *result) bool { return r.At == "" }) {
		return nil
	}
	clusters, err := a.clusters()
	if err != nil {
		return err
	}
	rules := a.newRuleRunner()
	err = parallel.Each(ctx, runtime.GOMAXPROCS(0), clusters, func(_ context.Context, c *upgraded) error {
		c.blames = rules.blame(c)
		return nil
	})
	if err == nil {
		a.attachConsequences(clusters)
	}
	return err
}

// attachConsequences gives each blamed finding its hits, each once with all its births.
func (a *analysis) attachConsequences(clusters []*upgraded) {
	type entry struct {
		result *result
		key    rule.Key
		text   string
	}
	born, index := map[entry]births{}, map[entry]int{}
	for _, c := range clusters {
		for _, b := range c.blames {
			for _, r := range b.causes {
				e := entry{r, b.hit.Key(), b.hit.Message}
				if _, known := index[e]; !known {
					index[e] = len(r.Consequences)
					r.Consequences = append(r.Consequences, finding.Consequence{
						Rule: b.hit.Rule, ID: b.hit.Subject, Severity: b.hit.Severity, Certain: b.hit.Certain && !r.Uncertain, Message: b.hit.Message,
					})
					severity.Raise(&r.Finding, b.hit.Severity, b.hit.Rule == rule.ExtraGrant)
					a.unknown = append(a.unknown, b.hit.Unknown...)
				}
				born[e] = born[e].union(c.births)
			}
		}
	}
	for e, i := range index {
		e.result.Consequences[i].BornIn = a.plan.names(born[e], a.plan.Births)
	}
	for _, r := range a.results() {
		slices.SortStableFunc(r.Consequences, func(a, b finding.Consequence) int { return a.Severity.Rank() - b.Severity.Rank() })
	}
}

// clusters assembles the cluster of each birth's longest and shortest routes, and of each witness that those lack.
func (a *analysis) clusters() ([]*upgraded, error) {
	var clusters []*upgraded
	byViews, serials, shown := map[string]*upgraded{}, uint64(0), map[*result]bool{}
	add := func(birth *scenario.Operation, views []*view) {
		var key []byte
		for _, v := range views {
			if v.serial == 0 {
				serials++
				v.serial = serials
				for _, r := range v.results {
					shown[r] = true
				}
			}
			key = binary.AppendUvarint(key, v.serial)
		}
		c := byViews[string(key)]
		if c == nil {
			c = &upgraded{views: views}
			byViews[string(key)], clusters = c, append(clusters, c)
		}
		c.births = c.births.union(a.plan.bornIn(birth))
	}
	for i, g := range a.plan.Graphs {
		if g.Branches {
			continue
		}
		views := a.viewsByBirth(i)
		for _, birth := range a.plan.Births {
			if g.Next[birth] != nil {
				add(birth, views[a.plan.index[birth]])
			}
		}
	}
	for _, r := range a.results() {
		if r.At == "" && !shown[r] {
			views, err := a.viewsOfRoute(r.via)
			if err != nil {
				return nil, err
			}
			add(r.via[0], views)
		}
	}
	return clusters, nil
}

// viewsByBirth returns the cluster that each birth ends as, in a graph that does not branch.
func (a *analysis) viewsByBirth(graph int) [][]*view {
	views := make([][]*view, len(a.plan.Operations))
	for birth := range views {
		views[birth] = make([]*view, len(a.subjects))
	}
	for i, s := range a.subjects {
		for _, n := range s.finals[graph] {
			v := s.views[s.viewKey(n.groupState)]
			for birth := range views {
				if n.births.has(birth) {
					views[birth][i] = v
				}
			}
		}
	}
	return views
}

func (a *analysis) viewsOfRoute(r scenario.Route) ([]*view, error) {
	views := make([]*view, len(a.subjects))
	for i, s := range a.subjects {
		end, err := a.engine.follow(s.group, r...)
		if err != nil {
			return nil, err
		}
		// A state past the limit has no view, and is already listed as unknown.
		if views[i] = s.views[s.viewKey(end)]; views[i] == nil {
			views[i] = s.fresh
		}
	}
	return views, nil
}

// shippedOnce reports whether an object is the history's own, so that its absence means that it is gone.
func (a *analysis) shippedOnce(id object.ID) bool {
	return slices.ContainsFunc(a.plan.Operations, func(op *scenario.Operation) bool { return len(a.engine.Shipped(op)[id]) > 0 })
}
