package replay

import (
	"encoding/binary"
	"maps"
	"slices"

	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver"
	"github.com/vestige-k8s/vestige/internal/sim/applier"
)

// objectGroup is a part of a cluster that can be replayed alone: one object with its
// Namespace, its CRD, the Services that it may clash with and whatever charts look up, or the whole cluster.
type objectGroup struct {
	members []member
	// subject is the index of the member that the group is for.
	subject int
}

// member is an object with the indexes of those it depends on, which come before it; -1 for none.
type member struct {
	*stateCache
	namespace, crd int
}

// groupState is a group's state.
type groupState struct {
	states []*sharedState
	releaseState
}

// releaseState is what is kept for the release as a whole.
type releaseState struct {
	record applier.Record
	// defaultsFrom is the release whose default values are in force, where any operation reuses them.
	defaultsFrom *history.Release
}

type groupKey struct {
	serials string
	releaseState
}

func (at groupState) key() groupKey {
	serials := make([]byte, 0, 32)
	for _, c := range at.states {
		serials = binary.AppendUvarint(serials, c.serial)
	}
	return groupKey{string(serials), at.releaseState}
}

func (e *Engine) objectIDs() []object.ID {
	return slices.SortedFunc(maps.Keys(e.caches), object.ID.Compare)
}

// groups returns one group for each object, in order.
func (e *Engine) groups() []*objectGroup {
	ids := e.objectIDs()
	lookedUp := slices.DeleteFunc(slices.Clone(ids), func(id object.ID) bool {
		for query := range e.lookups {
			if history.LookupFinds(query, id) {
				return false
			}
		}
		return true
	})
	groups := make([]*objectGroup, len(ids))
	for i, id := range ids {
		g := e.newGroup(slices.Concat(lookedUp, e.clashingServices(id), []object.ID{id}))
		g.subject = g.indexOf(id)
		groups[i] = g
	}
	return groups
}

// clashingServices returns the Services that, in some release, name a node port or address that this one does in another.
func (e *Engine) clashingServices(id object.ID) (ids []object.ID) {
	for _, own := range e.reserving[id] {
		for other, manifests := range e.reserving {
			if other != id && slices.ContainsFunc(manifests, func(o object.Object) bool { return apiserver.Clash(nil, own, o) != nil }) {
				ids = append(ids, other)
			}
		}
	}
	return ids
}

func (e *Engine) newGroup(ids []object.ID) *objectGroup {
	index := map[object.ID]int{}
	for _, id := range ids {
		crd, _ := e.scopes.CRD(id)
		for _, needed := range [...]object.ID{id, crd, object.NamespaceID(id.Namespace)} {
			if e.caches[needed] != nil {
				index[needed] = 0
			}
		}
	}
	g := &objectGroup{}
	for i, id := range slices.SortedFunc(maps.Keys(index), object.ContainersFirst) {
		index[id] = i
		m := member{e.caches[id], -1, -1}
		if at, ok := index[object.NamespaceID(id.Namespace)]; ok {
			m.namespace = at
		}
		if crd, ok := e.scopes.CRD(id); ok && !id.IsNamespace() && !id.IsCRD() {
			m.crd = index[crd]
		}
		g.members = append(g.members, m)
	}
	return g
}

// indexOf returns a member's index, or -1.
func (g *objectGroup) indexOf(id object.ID) int {
	return slices.IndexFunc(g.members, func(m member) bool { return m.id == id })
}

func (g *objectGroup) id() object.ID { return g.members[g.subject].id }

// empty is a cluster before its birth.
func (g *objectGroup) empty() groupState {
	at := groupState{states: make([]*sharedState, len(g.members))}
	for i, m := range g.members {
		at.states[i] = m.absent
	}
	return at
}

// crdOf returns the stored definition of member i, or nil.
func (g *objectGroup) crdOf(at groupState, i int) object.Object {
	if crd := g.members[i].crd; crd >= 0 {
		return at.states[crd].stored
	}
	return nil
}

func (g *objectGroup) lookup(at groupState, query object.ID) []object.Object {
	var found []object.Object
	for i, m := range g.members {
		if stored := at.states[i].stored; stored != nil && history.LookupFinds(query, m.id) {
			found = append(found, stored)
		}
	}
	return found
}
