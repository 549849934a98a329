package rule

import (
	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/object"
)

func residue() Rule {
	return Rule{
		ID: Residue, Title: "An earlier release or revision has left a difference from a fresh install", Severity: finding.Medium, Scope: RealOnly,
		Why: "Audit replays the cluster's own route, from Helm's records or from --history, and looks for each difference from a fresh install " +
			"in the real objects. The finding has the type, cause and severity that replay gives it.",
		Fix:     "vestige fix cluster removes the leftover fields, and with --delete-orphans the objects.",
		Fresh:   exampleNamespace(""),
		Passing: exampleNamespace("tier: new"),
		Failing: exampleNamespace("tier: old"),
		Check: func(c *Cluster) (hits []Hit) {
			for i := range c.Predicted {
				if f := &c.Predicted[i]; c.Shows(f) == Present {
					hits = append(hits, Hit{Subject: f.ID, Path: f.Path, Value: f.Value, Detail: f.Key, Certain: !f.Uncertain, Message: "the " + string(f.Type) + " is there"})
				}
			}
			return hits
		},
	}
}

// Presence is whether a real cluster has a predicted difference.
type Presence int

// The answers.
const (
	Undecided Presence = iota
	Present
	Absent
)

func presence(present bool) Presence {
	if present {
		return Present
	}
	return Absent
}

// Shows looks for a predicted difference in the cluster.
func (c *Cluster) Shows(f *finding.Finding) Presence {
	o := c.Objects[f.ID]
	switch {
	case f.Type == finding.DataLoss:
		return Absent
	case o == nil && !c.gone(f.ID):
		return Undecided
	case o == nil || f.Type == finding.MissingObject:
		return presence(o == nil && f.Type == finding.MissingObject)
	case f.Type == finding.Orphan:
		return presence(o.Get("metadata", "deletionTimestamp") == nil)
	case c.Snapshot != nil && !c.Snapshot.Whole(f.ID) && !f.Path.HasPrefix("metadata"):
		return Undecided
	}
	value, present := o.At(f.Path)
	if f.Redacted {
		// A Secret's keys are kept and its values are not.
		_, present = o.Map("data")[f.Path.Last()]
		value = nil
	}
	switch {
	case f.Type == finding.MissingField:
		return presence(!present)
	case f.Redacted && present && f.Type != finding.LeftoverField:
		return Undecided
	case f.Type == finding.UpgradeBlocked && (f.FreshValue == nil || object.Equal(value, f.FreshValue)):
		return Absent
	}
	return presence(present && object.Equal(object.Prune(value), object.Prune(f.Value)))
}
