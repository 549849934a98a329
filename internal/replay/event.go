package replay

import (
	"slices"

	"github.com/vestige-k8s/vestige/internal/applier"
	"github.com/vestige-k8s/vestige/internal/applier/helm/hook"
	"github.com/vestige-k8s/vestige/internal/history"
	"github.com/vestige-k8s/vestige/internal/object"
	"github.com/vestige-k8s/vestige/internal/server"
	"github.com/vestige-k8s/vestige/internal/server/validation"
)

// event is something that happens to an object during a hop, whatever is left of it afterwards.
type event struct {
	kind eventKind
	id   object.ID
	// before is the stored object that met the hop.
	before  object.Object
	refusal *server.Refusal
	// path is the regenerated field.
	path object.Path
}

type eventKind int

// The first two are findings, and the others notices.
const (
	refused eventKind = iota
	dataLost
	secretRegenerated
	frozenRegenerated
	claimsAbandoned
)

// sideEffects finds what a hop that succeeds destroys.
func sideEffects(s *stage, from, next state, step applier.Step) []event {
	switch {
	case from.stored == nil:
		return nil
	case next.stored == nil:
		return deletionEffects(from, step)
	}
	var events []event
	for _, m := range step.Manifests {
		var h *hook.Hook
		if s.applier.Traits().KeepsRelease {
			h = hook.Of(m.Object)
		}
		if m.Role == history.ChartCRD || h != nil && !h.Runs(step.Install) || m.NamedAnew() {
			continue
		}
		replaced := h != nil && h.Replaces() && !step.ID.IsCRD()
		// What only upgrades create is scratch space.
		if replaced && step.ID.HoldsData() && h.Runs(true) {
			events = append(events, event{kind: dataLost, id: step.ID, before: from.stored})
		}
		// Stand-ins for random values never change, so the stored object cannot tell.
		for _, path := range m.Generated {
			switch {
			case !holds(from.stored, path):
			case !replaced && isFrozen(from.stored, path):
				events = append(events, event{kind: frozenRegenerated, id: step.ID, path: path})
			case object.IsSecretValue(step.ID, path) || path.Last() == "caBundle":
				events = append(events, event{kind: secretRegenerated, id: step.ID, path: path})
			}
		}
	}
	return events
}

func deletionEffects(from state, step applier.Step) []event {
	deliberate := slices.ContainsFunc(step.Manifests, func(m history.Manifest) bool {
		return isDeleteManifest(m) || m.Role == history.Hook && from.memory.HelmManifest == nil
	})
	hasClaims := step.ID.Is("apps", "StatefulSet") && from.stored.Get("spec", "volumeClaimTemplates") != nil
	switch {
	case deliberate:
	case step.ID.HoldsData(), hasClaims && from.stored.HoldsData():
		return []event{{kind: dataLost, id: step.ID, before: from.stored}}
	case hasClaims:
		return []event{{kind: claimsAbandoned, id: step.ID}}
	}
	return nil
}

// isFrozen reports whether a server refuses another value for the field.
func isFrozen(o object.Object, path object.Path) bool {
	return slices.ContainsFunc(spellings(o.ID(), path), func(p object.Path) bool {
		return o.Has(p) && len(validation.Change(o, o.WithAt(p, "another value"))) > 0
	})
}

// clashes finds a Service that cannot be written because one that the release drops
// still holds its node port or address: every tool deletes last, if at all.
func clashes(t *track, before, after world, c *content) (events []event) {
	for i, m := range t.members {
		if live := before.cells[i].stored; m.id.Is("", "Service") && server.Reserves(after.cells[i].stored) {
			for j, holder := range t.members {
				if len(c.manifests[holder.id]) > 0 {
					continue
				}
				if refusal := server.Clash(live, after.cells[i].stored, before.cells[j].stored); refusal != nil {
					events = append(events, event{kind: refused, id: m.id, before: live, refusal: refusal})
				}
			}
		}
	}
	return events
}
