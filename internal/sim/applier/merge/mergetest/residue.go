package mergetest

import (
	"testing"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/applier"
)

// Compare upgrades an object from one manifest to the next, two passes each, and
// returns the case for the first field in which it differs from a fresh install.
// The case has no finding if there is none.
func Compare(t testing.TB, tool applier.Applier, before, after object.Object) applier.Case {
	t.Helper()
	byName := &object.Shape{Keys: []string{"name"}}
	shape := &object.Shape{}
	shape.Fields = map[string]*object.Shape{"*": shape, "containers": byName, "volumes": byName, "env": byName}
	byName.Fields = shape.Fields

	c := applier.Case{
		Upgraded:  new(Store).Apply(t, tool, before, before, after, after).Object,
		Fresh:     new(Store).Apply(t, tool, after, after).Object,
		Manifests: Step(after).Manifests,
	}
	differences := object.Diff(c.Upgraded, c.Fresh, shape)
	if len(differences) == 0 {
		return c
	}
	d := differences[0]
	c.Finding = &finding.Finding{Type: finding.StaleValue, ID: after.ID(), Path: d.Path}
	if d.Left == nil {
		c.Finding.Type = finding.MissingField
	} else if d.Right == nil {
		c.Finding.Type = finding.LeftoverField
	}
	return c
}
