package replay

import (
	"encoding/binary"
	"maps"
	"slices"

	"github.com/vestige-k8s/vestige/internal/history"
	"github.com/vestige-k8s/vestige/internal/object"
	"github.com/vestige-k8s/vestige/internal/server"
)

// track is a part of a cluster that can be replayed alone: one object with its
// Namespace, its CRD, its rivals and whatever charts look up, or the whole cluster.
type track struct {
	members []member
	// subject is the index of the member that the track is for.
	subject int
}

// member is an object with the indexes of those it depends on, which come before it; -1 for none.
type member struct {
	*ledger
	namespace, crd int
}

// world is a track's state.
type world struct {
	cells []*cell
	record
}

// record is what Helm keeps for the release as a whole.
type record struct {
	installer  string
	valuesFrom *history.Release
}

type worldKey struct {
	cells string
	record
}

func (w world) key() worldKey {
	serials := make([]byte, 0, 32)
	for _, c := range w.cells {
		serials = binary.AppendUvarint(serials, c.serial)
	}
	return worldKey{string(serials), w.record}
}

func (e *Engine) objectIDs() []object.ID {
	return slices.SortedFunc(maps.Keys(e.ledgers), object.ID.Compare)
}

// tracks returns one track for each object, in order.
func (e *Engine) tracks() []*track {
	ids := e.objectIDs()
	lookedUp := slices.DeleteFunc(slices.Clone(ids), func(id object.ID) bool {
		for query := range e.lookups {
			if matches(query, id) {
				return false
			}
		}
		return true
	})
	tracks := make([]*track, len(ids))
	for i, id := range ids {
		t := e.newTrack(slices.Concat(lookedUp, e.rivals(id), []object.ID{id}))
		t.subject = slices.IndexFunc(t.members, func(m member) bool { return m.id == id })
		tracks[i] = t
	}
	return tracks
}

// rivals returns the Services that, in some release, name a node port or address that this one does in another.
func (e *Engine) rivals(id object.ID) (ids []object.ID) {
	for _, own := range e.reserving[id] {
		for other, manifests := range e.reserving {
			if other != id && slices.ContainsFunc(manifests, func(o object.Object) bool { return server.Clash(nil, own, o) != nil }) {
				ids = append(ids, other)
			}
		}
	}
	return ids
}

func (e *Engine) newTrack(ids []object.ID) *track {
	index := map[object.ID]int{}
	for _, id := range ids {
		crd, _ := e.scopes.CRD(id)
		for _, needed := range [...]object.ID{id, crd, object.NamespaceID(id.Namespace)} {
			if e.ledgers[needed] != nil {
				index[needed] = 0
			}
		}
	}
	t := &track{}
	for i, id := range slices.SortedFunc(maps.Keys(index), object.ContainersFirst) {
		index[id] = i
		m := member{e.ledgers[id], -1, -1}
		if at, ok := index[object.NamespaceID(id.Namespace)]; ok {
			m.namespace = at
		}
		if crd, ok := e.scopes.CRD(id); ok && !id.IsNamespace() && !id.IsCRD() {
			m.crd = index[crd]
		}
		t.members = append(t.members, m)
	}
	return t
}

func (t *track) id() object.ID { return t.members[t.subject].id }

// empty is a cluster before its birth.
func (t *track) empty() world {
	w := world{cells: make([]*cell, len(t.members))}
	for i, m := range t.members {
		w.cells[i] = m.absent
	}
	return w
}

// crdOf returns the stored definition of member i, or nil.
func (t *track) crdOf(w world, i int) object.Object {
	if at := t.members[i].crd; at >= 0 {
		return w.cells[at].stored
	}
	return nil
}

func (t *track) lookup(w world, query object.ID) []object.Object {
	var found []object.Object
	for i, m := range t.members {
		if stored := w.cells[i].stored; stored != nil && matches(query, m.id) {
			found = append(found, stored)
		}
	}
	return found
}
