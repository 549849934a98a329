package replay

import (
	"slices"

	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver/validation"
	"github.com/vestige-k8s/vestige/internal/sim/applier"
)

// event is something that happens to an object during a hop, whatever is left of it afterwards.
type event struct {
	kind eventKind
	id   object.ID
	// before is the stored object that met the hop.
	before  object.Object
	refusal *apiserver.Refusal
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

// sideEffects finds what a step that succeeds destroys.
func sideEffects(tool applier.Applier, step applier.Step, from, next state, writes []apiserver.Request) []event {
	switch {
	case from.stored == nil:
		return nil
	case next.stored == nil:
		return deletionEffects(from, step)
	}
	recreated := slices.ContainsFunc(writes, func(r apiserver.Request) bool { return r.Verb == apiserver.Delete })
	var events []event
	for _, m := range step.Manifests {
		if tool.Phase(m, step.Verb) == applier.Never || m.NamedAnew() {
			continue
		}
		// What only upgrades create is scratch space.
		if recreated && step.ID.HoldsData() && tool.Phase(m, applier.Install) != applier.Never {
			events = append(events, event{kind: dataLost, id: step.ID, before: from.stored})
		}
		// Stand-ins for random values never change, so the stored object cannot tell.
		for _, path := range m.Generated {
			switch {
			case !from.stored.HasSpelling(path):
			case !recreated && isFrozen(from.stored, path):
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
		return isDeleteManifest(m) || m.Role == history.Hook && from.memory.Deployed == nil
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
	return slices.ContainsFunc(object.Spellings(o.ID(), path), func(p object.Path) bool {
		return o.Has(p) && len(validation.Change(o, o.WithAt(p, "another value"))) > 0
	})
}
