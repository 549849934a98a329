package replay

import (
	"slices"

	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver"
	"github.com/vestige-k8s/vestige/internal/sim/applier"
)

// event is something that happens to an object during a hop, whatever is left of it afterwards.
type event struct {
	kind eventKind
	id   object.ID
	// before is the stored object that met the hop.
	before  object.Object
	refusal *apiserver.Refusal
}

type eventKind int

const (
	refused eventKind = iota
	dataLost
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
	}
	return events
}

func deletionEffects(from state, step applier.Step) []event {
	deliberate := slices.ContainsFunc(step.Manifests, func(m history.Manifest) bool {
		return isDeleteManifest(m) || m.Role == history.Hook && from.memory.Deployed == nil
	})
	hasClaims := step.ID.Is("apps", "StatefulSet") && from.stored.Get("spec", "volumeClaimTemplates") != nil
	if !deliberate && (step.ID.HoldsData() || hasClaims && from.stored.HoldsData()) {
		return []event{{kind: dataLost, id: step.ID, before: from.stored}}
	}
	return nil
}
