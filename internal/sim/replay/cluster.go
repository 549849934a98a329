package replay

import (
	"cmp"
	"context"
	"maps"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver/builtin"
	"github.com/vestige-k8s/vestige/internal/sim/scenario"
)

// Outcome is a whole cluster at the end of one route.
type Outcome struct {
	Objects object.Set
	// Refusals are in the route's order. The replay went on past each, as if the object had been created again.
	Refusals []Refusal
	// Lost lists the CRDs, Namespaces and claims that a hop pruned.
	Lost []Loss
	// Findings are those of the hop rules, which only Advance runs.
	Findings []finding.Finding
	// Unknown lists the objects that could not be followed to the end.
	Unknown []finding.Unknown
}

// Refusal is a hop that one object turned down.
type Refusal struct {
	ID object.ID
	At string
	*apiserver.Refusal

	previous, op *scenario.Operation
	before       object.Object
}

// Loss is a hop that deleted an object which holds data.
type Loss struct {
	ID object.ID
	At string
}

// Cluster replays one route alone: an install of its first operation, then each of the others.
func (e *Engine) Cluster(ctx context.Context, route ...*scenario.Operation) (*Outcome, error) {
	return e.outcome(ctx, route, nil)
}

// Advance takes live objects along a route, whose first operation is the one that made them, and
// runs the hop rules on the way. Objects that no operation names stay as they are.
func (e *Engine) Advance(ctx context.Context, live object.Set, route ...*scenario.Operation) (*Outcome, error) {
	return e.outcome(ctx, route, live)
}

func (e *Engine) outcome(ctx context.Context, route scenario.Route, live object.Set) (result *Outcome, err error) {
	err = e.untilSettled(func() error {
		result = &Outcome{}
		g, others := e.newGroup(e.objectIDs()), maps.Clone(live)
		maps.DeleteFunc(others, func(id object.ID, _ object.Object) bool { return e.caches[id] != nil })
		at := g.empty()
		for i, op := range route {
			h, err := e.hop(g, at, op, i == 0)
			if err != nil || ctx.Err() != nil {
				return cmp.Or(err, ctx.Err())
			}
			at = h.to
			result.note(route[max(i-1, 0)], op, h.events)
			if i > 0 {
				result.note(route[i-1], op, e.recordRefusals(&h, others, i == len(route)-1))
			}
			switch {
			case live == nil:
			case i == 0:
				overlay(g, at, op, live)
			default:
				result.Findings = append(result.Findings, e.checkHop(route[i-1], &h, others, e.hopRules)...)
			}
		}
		result.Objects = e.readAll(g, at)
		maps.Copy(result.Objects, others)
		for i, m := range g.members {
			if why := at.states[i].halted; why != "" {
				result.Unknown = append(result.Unknown, finding.Unknown{What: m.id.String(), Why: why})
			}
		}
		return nil
	})
	return result, err
}

func (o *Outcome) note(previous, op *scenario.Operation, events []event) {
	for _, ev := range events {
		switch ev.kind {
		case refused:
			o.Refusals = append(o.Refusals, Refusal{ev.id, op.Name, ev.refusal, previous, op, ev.before})
		case dataLost:
			o.Lost = append(o.Lost, Loss{ev.id, op.Name})
		}
	}
}

// overlay puts live objects in the place of a fresh install's, keeping what its applier remembers.
func overlay(g *objectGroup, at groupState, op *scenario.Operation, live object.Set) {
	for i, m := range g.members {
		stored := withDefaults(live[m.id])
		for _, field := range [...]string{"uid", "resourceVersion", "creationTimestamp", "generation"} {
			stored = stored.Without("metadata", field)
		}
		if !m.id.IsCRD() {
			stored = stored.Without("status")
		}
		at.states[i] = m.share(op, state{stored: stored, memory: at.states[i].memory})
	}
}

// withDefaults does what a server does on reading its storage. Otherwise a default that an older
// server's dump lacks would look like a change that the upgrade makes.
func withDefaults(live object.Object) object.Object {
	if kind := builtin.Lookup(live.GVK()); kind != nil {
		if stored, err := kind.Stored(live, nil); err == nil {
			// Stored answers for a write, which sets no status. A CRD's names the versions that it must keep.
			return stored.With(live["metadata"], "metadata").WithAt(object.Path{"status"}, live["status"])
		}
	}
	return live
}
