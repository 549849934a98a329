package replay

import (
	"context"
	"maps"

	"github.com/vestige-k8s/vestige/internal/finding"
	"github.com/vestige-k8s/vestige/internal/object"
	"github.com/vestige-k8s/vestige/internal/server"
	"github.com/vestige-k8s/vestige/internal/server/builtin"
)

// Outcome is a whole cluster at the end of one route.
type Outcome struct {
	Objects object.Set
	// Refusals are in the route's order. The replay went on past each, as if the object had been created again.
	Refusals []Refusal
	// Lost lists the CRDs, Namespaces and claims that a hop pruned.
	Lost []Loss
	// Unknown lists the objects that could not be followed to the end.
	Unknown []finding.Unknown
}

// Refusal is a hop that one object turned down.
type Refusal struct {
	ID object.ID
	At string
	*server.Refusal
}

// Loss is a hop that deleted an object which holds data.
type Loss struct {
	ID object.ID
	At string
}

// Cluster replays one route alone: an install of its first release, then an upgrade to each of the others.
func (e *Engine) Cluster(ctx context.Context, versions []string) (*Outcome, error) {
	r, err := e.route(versions)
	if err != nil {
		return nil, err
	}
	return e.outcome(ctx, r, nil)
}

// Advance upgrades live objects along a route, whose first release is the one
// that they are at. Objects that the history never names stay as they are.
func (e *Engine) Advance(ctx context.Context, live object.Set, versions []string) (*Outcome, error) {
	r, err := e.route(versions)
	if err != nil {
		return nil, err
	}
	result, err := e.outcome(ctx, r, live)
	if err != nil {
		return nil, err
	}
	others := maps.Clone(live)
	maps.DeleteFunc(others, func(id object.ID, _ object.Object) bool { return e.ledgers[id] != nil })
	maps.Copy(result.Objects, others)
	return result, nil
}

func (e *Engine) outcome(ctx context.Context, r route, live object.Set) (result *Outcome, err error) {
	err = e.untilSettled(func() error {
		result = &Outcome{Objects: object.Set{}}
		t := e.newTrack(e.objectIDs())
		w := t.empty()
		for i, s := range r {
			if err := ctx.Err(); err != nil {
				return err
			}
			next, events, err := e.hop(t, w, s, i == 0)
			if err != nil {
				return err
			}
			if w = next; i == 0 && live != nil {
				overlay(t, w, s, live)
			}
			result.note(s, events)
		}
		for i, m := range t.members {
			if o := e.read(t, w, i, ""); o != nil {
				result.Objects[m.id] = o
			}
			if why := w.cells[i].halted; why != "" {
				result.Unknown = append(result.Unknown, finding.Unknown{What: m.id.String(), Why: why})
			}
		}
		return nil
	})
	return result, err
}

func (o *Outcome) note(s *stage, events []event) {
	for _, ev := range events {
		switch ev.kind {
		case refused:
			o.Refusals = append(o.Refusals, Refusal{ev.id, s.Name, ev.refusal})
		case dataLost:
			o.Lost = append(o.Lost, Loss{ev.id, s.Name})
		}
	}
}

// overlay puts live objects in the place of a fresh install's, keeping what its applier remembers.
func overlay(t *track, w world, s *stage, live object.Set) {
	for i, m := range t.members {
		stored := withDefaults(live[m.id])
		for _, field := range [...]string{"uid", "resourceVersion", "creationTimestamp", "generation"} {
			stored = stored.Without("metadata", field)
		}
		if !m.id.IsCRD() {
			stored = stored.Without("status")
		}
		w.cells[i] = m.intern(s, state{stored: stored, memory: w.cells[i].memory})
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
