package replay

import (
	"maps"
	"slices"
	"sync"

	"github.com/vestige-k8s/vestige/internal/check/rule"
	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/object"
)

// ruleRunner finds what is wrong with upgraded clusters alone, and which findings are to blame.
type ruleRunner struct {
	subjects []*subject
	rules    []rule.Rule
	fresh    *rule.Cluster
	onFresh  []rule.Hit
	index    map[object.ID]int

	mu sync.Mutex
	// blamed saves trying the same reversals on each birth's cluster.
	blamed map[rule.Key][]blamedFindings
}

type blamedFindings struct{ suspects, causes []*result }

func (a *analysis) newRuleRunner() *ruleRunner {
	rr := &ruleRunner{
		subjects: a.subjects, rules: rule.ForChanges(),
		fresh: &rule.Cluster{Objects: object.Set{}, Pods: a.engine.PodAdmission(a.plan.target), Gone: a.shippedOnce},
		index: map[object.ID]int{}, blamed: map[rule.Key][]blamedFindings{},
	}
	for i, s := range a.subjects {
		rr.index[s.id] = i
		if s.fresh.object != nil {
			rr.fresh.Objects[s.id] = s.fresh.object
		}
	}
	rr.onFresh = rule.Run(rr.fresh, rr.rules...)
	return rr
}

func (rr *ruleRunner) cluster(objects object.Set, only ...object.ID) *rule.Cluster {
	return &rule.Cluster{Objects: objects, Fresh: rr.fresh, Pods: rr.fresh.Pods, Gone: rr.fresh.Gone, Only: only}
}

func (rr *ruleRunner) blame(c *upgraded) []blame {
	objects := make(object.Set, len(c.views))
	for i, v := range c.views {
		switch s := rr.subjects[i]; {
		case len(v.results) == 0 && s.fresh.object != nil:
			// The same content, in the map that rules have decoded already.
			objects[s.id] = s.fresh.object
		case v.object != nil:
			objects[s.id] = v.object
		}
	}
	var blames []blame
	for _, hit := range rule.Introduced(rr.onFresh, rule.Run(rr.cluster(objects), rr.rules...)) {
		var suspects []*result
		for _, id := range slices.Compact(slices.SortedFunc(slices.Values(append([]object.ID{hit.Subject}, hit.Involves...)), object.ID.Compare)) {
			if i, ok := rr.index[id]; ok {
				suspects = append(suspects, slices.DeleteFunc(slices.Clone(c.views[i].results), isBookkeeping)...)
			}
		}
		blames = append(blames, blame{hit, rr.causes(objects, hit, suspects)})
	}
	return blames
}

// isBookkeeping reports whether a finding is an annotation of a tool's bookkeeping, which no rule reads.
func isBookkeeping(r *result) bool {
	return r.Path.HasPrefix("metadata", "annotations") && r.Severity == finding.Info
}

// causes returns the findings whose reversal ends a hit: each that does so alone or, failing that, a least set that does together.
func (rr *ruleRunner) causes(objects object.Set, hit rule.Hit, suspects []*result) []*result {
	rr.mu.Lock()
	known := rr.blamed[hit.Key()]
	rr.mu.Unlock()
	if i := slices.IndexFunc(known, func(v blamedFindings) bool { return slices.Equal(v.suspects, suspects) }); i >= 0 {
		return known[i].causes
	}
	r := rr.rules[slices.IndexFunc(rr.rules, func(r rule.Rule) bool { return r.ID == hit.Rule })]
	ends := func(reversed ...*result) bool {
		hits := rule.Run(rr.cluster(reverse(objects, reversed), hit.Subject), r)
		return !slices.ContainsFunc(hits, func(h rule.Hit) bool { return h.Key() == hit.Key() })
	}
	causes := suspects
	if len(suspects) > 1 {
		causes = slices.DeleteFunc(slices.Clone(suspects), func(r *result) bool { return !ends(r) })
	}
	if len(causes) == 0 && ends(suspects...) {
		causes = slices.Clone(suspects)
		for i := len(causes) - 1; i >= 0; i-- {
			if without := slices.Delete(slices.Clone(causes), i, i+1); ends(without...) {
				causes = without
			}
		}
	}
	rr.mu.Lock()
	defer rr.mu.Unlock()
	rr.blamed[hit.Key()] = append(rr.blamed[hit.Key()], blamedFindings{suspects, causes})
	return causes
}

// reverse returns the cluster with some findings made as on the fresh install.
func reverse(objects object.Set, results []*result) object.Set {
	objects = maps.Clone(objects)
	for _, r := range results {
		switch r.Type {
		case finding.Orphan:
			delete(objects, r.ID)
		case finding.MissingObject:
			objects[r.ID] = r.fresh
		default:
			// An alias would put the field back, as it does on a server.
			for _, path := range object.Spellings(r.ID, r.Path) {
				freshValue, _ := r.fresh.At(path)
				objects[r.ID] = objects[r.ID].WithAt(path, freshValue)
			}
		}
	}
	return objects
}
