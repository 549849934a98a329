package rule

import (
	"slices"

	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/ownership"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver"
)

// resourcesOf returns the custom resources of a CRD that are to outlive the hop: the new release's, and the cluster's own.
func resourcesOf(h *Hop, crd object.Object) object.Set {
	group, kind := crd.Text("spec", "group"), crd.Text("spec", "names", "kind")
	resources := object.Set{}
	for id, o := range h.Before.Objects {
		// One that the new release drops is deleted, or an orphan that nobody applies again.
		if id.Is(group, kind) && len(h.Before.Shipped[id]) == 0 {
			resources[id] = o
		}
	}
	for id, manifests := range h.After.Shipped {
		if id.Is(group, kind) {
			resources[id] = history.Last(manifests).Object
		}
	}
	return resources
}

// harmed returns, for each narrowing by its index, the resources that it hits.
func harmed(old, next object.Object, changes []narrowing, resources object.Set) map[int][]object.ID {
	var server apiserver.Server
	victims := map[int][]object.ID{}
	for _, id := range resources.IDs() {
		o := resources[id]
		for i, n := range changes {
			if n.effect == unserves && isWrittenIn(next, o, id.Group+"/"+n.version) {
				victims[i] = append(victims[i], id)
			}
		}
		// Of some resources only the metadata was read.
		if len(o.Without("apiVersion").Without("kind").Without("metadata")) == 0 {
			continue
		}
		blame := func(path object.Path, by effect) {
			if i := causeOf(changes, o, path, by); i >= 0 {
				victims[i] = append(victims[i], id)
			}
		}
		pruned, faults := server.Misfits(next, o)
		if len(pruned)+len(faults) == 0 {
			continue
		}
		prunedBefore, faultsBefore := server.Misfits(old, o)
		for _, path := range pruned {
			if !slices.ContainsFunc(prunedBefore, func(before object.Path) bool { return path.HasPrefix(before...) }) {
				blame(path, prunes)
			}
		}
		for _, fault := range faults {
			if !fault.Among(faultsBefore) && !fault.At.HasPrefix("status") {
				blame(fault.At, refuses)
			}
		}
	}
	return victims
}

// isWrittenIn reports whether somebody applies a resource in a version, or that version's removal blocks its next apply.
// The version that it was read in says nothing.
func isWrittenIn(crd, o object.Object, apiVersion string) bool {
	if ownership.LastApplied(o).APIVersion() == apiVersion {
		return true
	}
	dropped := apiserver.DroppedVersions(crd, o)
	for i, entry := range ownership.Entries(o) {
		if entry.APIVersion() == apiVersion && (entry.Operation() == ownership.Apply && entry.Subresource() == "" || slices.Contains(dropped, i)) {
			return true
		}
	}
	return false
}

// causeOf returns the index of the narrowing that lies nearest above a resource's field, or -1.
func causeOf(changes []narrowing, o object.Object, path object.Path, by effect) int {
	best := -1
	for i, n := range changes {
		if n.version == o.GVK().Version && n.effect == by && leadsTo(n.field, path) && (best < 0 || len(n.field) > len(changes[best].field)) {
			best = i
		}
	}
	if best >= 0 && by == prunes {
		// The old schema's default is nobody's data.
		removed, _ := changes[best].was.(map[string]any)
		if value, _ := o.At(path); removed["default"] != nil && object.Equal(value, removed["default"]) {
			return -1
		}
	}
	return best
}

// leadsTo lets "*" stand for several segments, since the server's messages do not quote a key with dots.
func leadsTo(field, path object.Path) bool {
	switch {
	case len(field) == 0:
		return true
	case len(path) == 0:
		return false
	case field[0] == "*":
		return leadsTo(field[1:], path[1:]) || leadsTo(field, path[1:])
	}
	return field[0] == path[0] && leadsTo(field[1:], path[1:])
}
