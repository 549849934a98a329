package replay

import (
	"maps"
	"slices"
	"sync"

	"github.com/vestige-k8s/vestige/internal/finding"
	"github.com/vestige-k8s/vestige/internal/object"
	"github.com/vestige-k8s/vestige/internal/rule"
)

// judge finds what is wrong with upgraded clusters alone, and which findings are to blame.
type judge struct {
	*analysis
	rules   []rule.Rule
	fresh   *rule.Cluster
	onFresh map[rule.Key]bool
	index   map[object.ID]int

	mu sync.Mutex
	// verdicts saves trying the same reversals on each birth's cluster.
	verdicts map[rule.Key][]verdict
}

type verdict struct{ suspects, causes []*result }

func (a *analysis) newJudge() (*judge, error) {
	pods, err := a.PodAdmission(a.plan.target.Name)
	if err != nil {
		return nil, err
	}
	j := &judge{
		analysis: a, rules: rule.InScope(rule.Anywhere, rule.AgainstFresh),
		fresh:   &rule.Cluster{Objects: object.Set{}, Pods: pods, Gone: a.shippedOnce},
		onFresh: map[rule.Key]bool{}, index: map[object.ID]int{}, verdicts: map[rule.Key][]verdict{},
	}
	for i, s := range a.subjects {
		if j.index[s.id] = i; s.fresh.object != nil {
			j.fresh.Objects[s.id] = s.fresh.object
		}
	}
	for _, hit := range rule.Run(j.fresh, j.rules...) {
		j.onFresh[hit.Key()] = true
	}
	return j, nil
}

func (j *judge) cluster(objects object.Set, only ...object.ID) *rule.Cluster {
	return &rule.Cluster{Objects: objects, Fresh: j.fresh, Pods: j.fresh.Pods, Gone: j.fresh.Gone, Only: only}
}

func (j *judge) blame(c *upgraded) []blame {
	objects := make(object.Set, len(c.views))
	for i, v := range c.views {
		switch s := j.subjects[i]; {
		case len(v.results) == 0 && s.fresh.object != nil:
			// The same content, in the map that rules have decoded already.
			objects[s.id] = s.fresh.object
		case v.object != nil:
			objects[s.id] = v.object
		}
	}
	var blames []blame
	for _, hit := range rule.Run(j.cluster(objects), j.rules...) {
		if j.onFresh[hit.Key()] {
			continue
		}
		var suspects []*result
		for _, id := range slices.Compact(slices.SortedFunc(slices.Values(append([]object.ID{hit.Subject}, hit.Involves...)), object.ID.Compare)) {
			if i, ok := j.index[id]; ok {
				suspects = append(suspects, slices.DeleteFunc(slices.Clone(c.views[i].results), unread)...)
			}
		}
		blames = append(blames, blame{hit, j.causes(objects, hit, suspects)})
	}
	return blames
}

// unread reports whether a finding is an annotation of a tool's bookkeeping, which no rule reads.
func unread(r *result) bool {
	return r.Path.HasPrefix("metadata", "annotations") && r.Severity == finding.Info
}

// causes returns the findings whose reversal ends a hit: each that does so alone or, failing that, a least set that does together.
func (j *judge) causes(objects object.Set, hit rule.Hit, suspects []*result) []*result {
	j.mu.Lock()
	known := j.verdicts[hit.Key()]
	j.mu.Unlock()
	if i := slices.IndexFunc(known, func(v verdict) bool { return slices.Equal(v.suspects, suspects) }); i >= 0 {
		return known[i].causes
	}
	r := j.rules[slices.IndexFunc(j.rules, func(r rule.Rule) bool { return r.ID == hit.Rule })]
	ends := func(reversed ...*result) bool {
		hits := rule.Run(j.cluster(reverse(objects, reversed), hit.Subject), r)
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
	j.mu.Lock()
	defer j.mu.Unlock()
	j.verdicts[hit.Key()] = append(j.verdicts[hit.Key()], verdict{suspects, causes})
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
			for _, path := range spellings(r.ID, r.Path) {
				freshValue, _ := r.fresh.At(path)
				objects[r.ID] = objects[r.ID].WithAt(path, freshValue)
			}
		}
	}
	return objects
}
