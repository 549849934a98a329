package rule

import (
	"iter"
	"maps"
	"sync"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity"
	"github.com/vestige-k8s/vestige/internal/check/podsecurity/workload"
	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/snapshot"
)

// Cluster is what rules look at. It must not change once they have, and is safe for concurrent use.
type Cluster struct {
	Objects object.Set
	// Fresh is a fresh install of the same release, or nil.
	Fresh *Cluster
	// Pods describes pod admission. Its NoSCC turns the SCC rules off.
	Pods podsecurity.Options
	// Gone reports whether an object that Objects lacks is known not to exist.
	// One that something unseen may have made is not gone. Nil means that none is.
	Gone func(object.ID) bool
	// Only, unless empty, limits the hits to those subjects.
	Only []object.ID
	// Snapshot says how a real cluster was read; Predicted is what replay expects to find in it.
	Snapshot  *snapshot.Snapshot
	Predicted []finding.Finding

	once      sync.Once
	evaluator *podsecurity.Evaluator
	judged    sync.Map

	kindsOnce sync.Once
	kinds     map[object.ID][]object.ID

	bindingsOnce sync.Once
	bindings     map[object.ID][]object.ID
}

// Subjects yields the objects that rules report on, in no order.
func (c *Cluster) Subjects() iter.Seq2[object.ID, object.Object] {
	if len(c.Only) == 0 {
		return maps.All(c.Objects)
	}
	return func(yield func(object.ID, object.Object) bool) {
		for _, id := range c.Only {
			if o := c.Objects[id]; o != nil && !yield(id, o) {
				return
			}
		}
	}
}

// Evaluator returns the cluster's pod admission.
func (c *Cluster) Evaluator() *podsecurity.Evaluator {
	c.once.Do(func() { c.evaluator = podsecurity.NewEvaluator(c.Objects, c.Pods) })
	return c.evaluator
}

// verdictsOn says what becomes of new pods of one workload. A template that does
// not decode, such as one that holds a placeholder, has no verdict.
func (c *Cluster) verdictsOn(id object.ID) []podsecurity.Verdict {
	if known, ok := c.judged.Load(id); ok {
		return known.([]podsecurity.Verdict)
	}
	verdicts, _ := c.Evaluator().Evaluate(c.Objects[id])
	c.judged.Store(id, verdicts)
	return verdicts
}

// templates yields the pod templates of the subjects that can still make pods.
func (c *Cluster) templates() iter.Seq[workload.Template] {
	return func(yield func(workload.Template) bool) {
		for id, o := range c.Subjects() {
			if !c.makesPods(id, o) {
				continue
			}
			for _, template := range workload.Templates(o) {
				if !yield(template) {
					return
				}
			}
		}
	}
}

// verdicts yields the verdict on each of templates.
func (c *Cluster) verdicts() iter.Seq[*podsecurity.Verdict] {
	return func(yield func(*podsecurity.Verdict) bool) {
		for id, o := range c.Subjects() {
			if !c.makesPods(id, o) {
				continue
			}
			verdicts := c.verdictsOn(id)
			for i := range verdicts {
				if !yield(&verdicts[i]) {
					return
				}
			}
		}
	}
}

// makesPods leaves out what is scaled to zero, suspended or spent, and on a real
// cluster what another workload speaks for.
func (c *Cluster) makesPods(id object.ID, o object.Object) bool {
	if !workload.IsKind(id) || id.Kind == "PodTemplate" || c.spentJob(id, o) || o.Get("spec", "replicas") == int64(0) || o.Get("spec", "suspend") == true {
		return false
	}
	for _, owner := range o.Items("metadata", "ownerReferences") {
		if owner["controller"] == true && workload.IsKind(owner.ID()) {
			return false
		}
	}
	return true
}

// spentJob reports whether a Job is left from an earlier release or a hook, and
// so has had its run: a Job's template never changes, and this one is not the target's.
func (c *Cluster) spentJob(id object.ID, o object.Object) bool {
	return c.Fresh != nil && id.Is("batch", "Job") && !object.Equal(o.Get("spec", "template"), c.Fresh.Objects[id].Get("spec", "template"))
}

// gone reports whether the object is known not to exist.
func (c *Cluster) gone(id object.ID) bool { return c.Objects[id] == nil && c.Gone != nil && c.Gone(id) }

// orphan reports whether a fresh install lacks the object.
func (c *Cluster) orphan(id object.ID) bool { return c.Fresh.Objects[id] == nil }

// freshTemplate returns the same template on the fresh install.
func (c *Cluster) freshTemplate(t workload.Template) (workload.Template, bool) {
	for _, fresh := range workload.Templates(c.Fresh.Objects[t.Owner]) {
		if fresh.Deployment == t.Deployment {
			return fresh, true
		}
	}
	return workload.Template{}, false
}
