package fixcluster

import (
	"fmt"
	"maps"
	"slices"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity"
	"github.com/vestige-k8s/vestige/internal/check/podsecurity/workload"
	"github.com/vestige-k8s/vestige/internal/check/rule"
	"github.com/vestige-k8s/vestige/internal/cluster/guard"
	"github.com/vestige-k8s/vestige/internal/command/audit"
	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/snapshot"
)

// preflight tries the planned changes on the snapshot. It is pure.
type preflight struct {
	snapshot *snapshot.Snapshot
	pods     podsecurity.Options
	findings []finding.Finding
	results  []guard.Result
}

// withhold turns each planned change that would stop a pod, or break a reference, into one left alone.
func withhold(audited *audit.Result, results []guard.Result) {
	p := preflight{audited.Snapshot, audited.Pods, audited.Report.Findings, results}
	for _, r := range p.planned(endsBypass) {
		if !p.knowsNamespace(r.Name) {
			r.Outcome, r.Why = guard.LeftAlone, "its workloads and their access could not all be read, so it may not be safe to end the bypass"
		}
	}
	// Without one change, another may no longer be safe.
	for p.withholdHarmful() {
	}
	for _, r := range p.planned(endsBypass) {
		for _, other := range p.planned(func(c *guard.Change) bool { return len(c.Fields) > 0 && c.Namespace == r.Name }) {
			r.Needs = append(r.Needs, other.ID)
		}
	}
}

func (p preflight) planned(match func(*guard.Change) bool) []*guard.Result {
	var found []*guard.Result
	for i := range p.results {
		if r := &p.results[i]; r.Outcome == guard.Planned && r.Action != guard.Adopt && match(&r.Change) {
			found = append(found, r)
		}
	}
	return found
}

func (p preflight) knowsNamespace(namespace string) bool {
	return audit.AccessComplete(p.snapshot, namespace) && !slices.ContainsFunc(snapshot.Kinds(), func(kind snapshot.Kind) bool {
		id := object.ID{Group: kind.Group, Kind: kind.Kind}
		return (workload.IsKind(id) || podsecurity.IsSCC(id)) && p.snapshot.Served[kind.GroupKind] != nil && !p.snapshot.Complete(kind.Group, kind.Kind, namespace)
	})
}

func (p preflight) withholdHarmful() (withheld bool) {
	blamed := map[*guard.Result][]rule.Hit{}
	for _, harm := range p.harms() {
		for _, r := range p.culprits(harm) {
			blamed[r] = append(blamed[r], harm)
		}
	}
	for r, harms := range blamed {
		r.Outcome, r.Why = guard.LeftAlone, "afterwards"
		for _, harm := range harms {
			r.Why += fmt.Sprintf(" %s: %s: %s;", harm.Rule, harm.Subject, harm.Message)
		}
		r.Why += " fix that first"
	}
	return len(blamed) > 0
}

// culprits returns the changes nearest to a harm.
func (p preflight) culprits(harm rule.Hit) []*guard.Result {
	namespace := harm.Subject.Namespace
	if harm.Subject.IsNamespace() {
		namespace = harm.Subject.Name
	}
	for _, match := range []func(*guard.Change) bool{
		func(c *guard.Change) bool { return c.Action == guard.Delete && slices.Contains(harm.Involves, c.ID) },
		func(c *guard.Change) bool { return endsBypass(c) && c.Name == namespace },
		func(c *guard.Change) bool { return c.ID == harm.Subject },
		func(c *guard.Change) bool {
			return c.ID == object.NamespaceID(namespace) || grants(c) && c.Namespace == namespace
		},
		func(c *guard.Change) bool { return grants(c) && c.Namespace == "" },
	} {
		if found := p.planned(match); len(found) > 0 {
			return found
		}
	}
	return nil
}

func grants(c *guard.Change) bool {
	return podsecurity.IsSCC(c.ID) || podsecurity.IsRole(c.ID) || podsecurity.IsBinding(c.ID)
}

// harms returns the rules that hold after the planned changes and not before.
func (p preflight) harms() []rule.Hit {
	changes := p.planned(func(*guard.Change) bool { return true })
	if len(changes) == 0 {
		return nil
	}
	after, ending := maps.Clone(p.snapshot.Objects), map[string]bool{}
	for _, c := range changes {
		after[c.ID] = c.Edit(after[c.ID])
		if c.Action == guard.Delete {
			delete(after, c.ID)
		}
		ending[c.Name] = ending[c.Name] || endsBypass(&c.Change)
	}
	subjects := p.affected(changes)
	failing := map[object.ID]bool{}
	for _, f := range p.findings {
		failing[f.ID] = failing[f.ID] || f.Rule == rule.PodWillNotStart && !f.Uncertain
	}
	// Ending a bypass is for pods to start, so one that still could not is a harm too.
	before := slices.DeleteFunc(p.check(p.snapshot.Objects, subjects), func(hit rule.Hit) bool {
		return hit.Rule == rule.PodWillNotStart && ending[hit.Subject.Namespace] && failing[hit.Subject]
	})
	return rule.Introduced(before, p.check(after, subjects))
}

// affected returns the objects whose verdicts the changes can alter.
func (p preflight) affected(changes []*guard.Result) []object.ID {
	namespaces, everywhere := map[string]bool{}, false
	for _, c := range changes {
		namespaces[c.Namespace], everywhere = true, everywhere || c.Namespace == "" && grants(&c.Change)
		if c.IsNamespace() {
			namespaces[c.Name] = true
		}
	}
	var subjects []object.ID
	for id, o := range p.snapshot.Objects {
		if (everywhere || id.Namespace == "" || namespaces[id.Namespace]) && !snapshot.Finished(o) && (id.Kind != "Pod" || rule.SkippedAdmission(o)) {
			subjects = append(subjects, id)
		}
	}
	return subjects
}

func (p preflight) check(objects object.Set, subjects []object.ID) []rule.Hit {
	c := &rule.Cluster{Objects: objects, Pods: p.pods, Only: subjects, Gone: func(id object.ID) bool { return p.snapshot.Objects[id] != nil }}
	// Only the user starts a bypass, by naming it, but the end of one makes a namespace need its UID range.
	rules := slices.DeleteFunc(rule.ForChanges(), func(r rule.Rule) bool { return r.ID == rule.SCCBypassed })
	return rule.Run(c, append(rules, rule.Named(rule.UIDRangeMissing)...)...)
}
