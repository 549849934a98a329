// Package rule holds the checks over a whole cluster, simulated or real, one per file.
package rule

import (
	"cmp"
	"slices"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity"
	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/object"
)

// Rule is one check, with its documentation and examples.
type Rule struct {
	ID    string
	Title string
	// Severity is the usual one; a Hit may carry another.
	Severity finding.Severity
	// Why says what goes wrong, and Fix what to do about it.
	Why, Fix string
	// Scope says which commands run the rule.
	Scope Scope
	// Passing and Failing are YAML clusters that a test runs the rule on.
	Passing, Failing string
	// Fresh is the fresh install that the examples of an AgainstFresh rule are compared with.
	Fresh string
	// A rule about a hop has CheckHop in place of Check. Its examples are releases that follow Fresh.
	Check    func(*Cluster) []Hit
	CheckHop func(*Hop) []Hit
	// Type is that of a hop rule's findings, if it is not the ID.
	Type finding.Type
	// Concerns spares an EveryHop rule the earlier hops that cannot matter. It sees only the releases and their manifests.
	Concerns func(*Hop) bool
	// Alone marks a hop rule about the target itself. Where no release leads there, it sees an upgrade to the same one.
	Alone bool
	// Drawn marks a hop rule about random values. A release that starts to draw one harms only the next upgrade, so it sees that too.
	Drawn bool
}

// Scope is where a rule applies.
type Scope int

// The scopes.
const (
	// Anywhere rules hold or not on any cluster, whatever its past.
	Anywhere Scope = iota
	// AgainstFresh rules compare a cluster with Cluster.Fresh, and are silent without it.
	AgainstFresh
	// RealOnly rules read what only a real cluster has: status, events, field managers.
	RealOnly
	// LastHop rules see the hop into the target from the release before it, and every hop that lies ahead of a real cluster.
	LastHop
	// EveryHop rules see the earlier hops too.
	EveryHop
)

// Hit is one place where a rule holds.
type Hit struct {
	// Rule is filled in by Run, as is Severity if the check leaves it empty.
	Rule     string
	Severity finding.Severity
	Subject  object.ID
	// Path and Value are the field at fault, if there is one.
	Path  object.Path
	Value any
	// Detail tells apart several hits of a rule on one subject.
	Detail  string
	Message string
	Certain bool
	// StoppedBy is the stage of admission that stops a pod, and RootUID means that the kubelet does so for runAsUser: 0.
	StoppedBy podsecurity.Stage
	RootUID   bool
	// Fix, for a hop, replaces the rule's own.
	// Its Edit, to the subject's manifest, is kept only if the hop passes when it is taken again with that.
	Fix finding.Fix
	// Origin is the field whose change causes a hit on a hop, if that is not in the subject.
	Origin Field
	// Involves lists the other objects that the verdict depends on.
	Involves []object.ID
	// Unknown is what keeps the hit from being certain.
	Unknown []finding.Unknown
}

// Key is what makes two hits, on two clusters, the same one.
type Key struct {
	Rule    string
	Subject object.ID
	Detail  string
}

// Key returns the hit's identity.
func (h Hit) Key() Key { return Key{h.Rule, h.Subject, h.Detail} }

// Run checks a cluster against rules, and returns the hits in order.
func Run(c *Cluster, rules ...Rule) []Hit {
	return collect(rules, func(r Rule) []Hit {
		if r.Check == nil || r.Scope == AgainstFresh && c.Fresh == nil {
			return nil
		}
		return r.Check(c)
	})
}

func collect(rules []Rule, check func(Rule) []Hit) []Hit {
	var hits []Hit
	for _, r := range rules {
		for _, hit := range check(r) {
			hit.Rule, hit.Severity = r.ID, cmp.Or(hit.Severity, r.Severity)
			hits = append(hits, hit)
		}
	}
	slices.SortFunc(hits, func(a, b Hit) int {
		return cmp.Or(cmp.Compare(a.Rule, b.Rule), a.Subject.Compare(b.Subject), cmp.Compare(a.Detail, b.Detail), cmp.Compare(a.Message, b.Message))
	})
	return slices.CompactFunc(hits, func(a, b Hit) bool { return a.Key() == b.Key() })
}
