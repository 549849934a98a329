package replay

import (
	"github.com/vestige-k8s/vestige/internal/object"
	"github.com/vestige-k8s/vestige/internal/server"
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

const (
	refused eventKind = iota
	dataLost
	regenerated
)

// templateFailed is the refusal of a chart that renders for an install but not for this upgrade.
const templateFailed server.Reason = "template-failed"

// releaseID stands for the Helm release, where a refusal is about no one object.
func (e *Engine) releaseID(s *stage) object.ID {
	name := e.options.ReleaseName
	if name == "" {
		name = s.InstallName
	}
	return object.ID{Group: "helm.sh", Kind: "Release", Namespace: e.options.Namespace, Name: name}
}

// hop takes a track into a release: by an upgrade, or by its birth.
func (e *Engine) hop(t *track, w world, s *stage, birth bool) (world, []event, error) {
	next, install := world{make([]*cell, len(w.cells)), w.record}, birth
	if traits := s.applier.Traits(); traits.KeepsRelease && w.installer == "" {
		install, next.installer = true, traits.Name
		if e.options.ReuseValues {
			next.valuesFrom = s.Release
		}
	} else if traits.KeepsRelease && !traits.ServerSide {
		// Helm 3 writes a record with no apply method, which Helm 4 reads as client-side.
		next.installer = traits.Name
	}
	var events []event
	c, err := e.render(s, t, w, install)
	if err != nil {
		events = append(events, event{kind: refused, id: e.releaseID(s), refusal: &server.Refusal{Reason: templateFailed, Message: err.Error()}})
	}
	deleted := func(i int) bool { return i >= 0 && w.cells[i].stored != nil && next.cells[i].stored == nil }
	for i, m := range t.members {
		from := w.cells[i]
		if from.halted != "" || from == m.absent && len(c.manifests[m.id]) == 0 {
			next.cells[i] = from
			continue
		}
		if m.crd >= 0 && next.cells[m.crd].halted != "" {
			next.cells[i] = m.intern(s, state{from.stored, from.memory, "the upgrade of its CRD is refused"})
			continue
		}
		key := stepKey{from: from, content: c, install: install, installer: next.installer}
		crd := t.crdOf(next, i)
		if deleted(m.crd) {
			// Tools prune last, so the old definition still serves this hop.
			crd = t.crdOf(w, i)
		} else if crd == nil && m.crd >= 0 && !birth {
			key.kindMissing = installs(s.fresh.manifests[t.members[m.crd].id])
		}
		key.crd = crd.Ref()
		result, err := m.step(key, func() (state, []event, error) { return e.apply(m.id, key, crd) })
		if err != nil {
			return world{}, nil, err
		}
		next.cells[i], events = result.to, append(events, result.events...)
		if deleted(m.namespace) || deleted(m.crd) {
			next.cells[i] = m.intern(s, state{memory: result.to.memory})
		}
	}
	return next, events, nil
}

// read returns member i as a client gets it in one API version; as it was last written if that is "".
func (e *Engine) read(t *track, w world, i int, apiVersion string) object.Object {
	stored := w.cells[i].stored
	if stored == nil {
		return nil
	}
	if apiVersion == "" {
		apiVersion = stored.APIVersion()
	}
	result, err := e.server.Do(stored, t.crdOf(w, i), server.Request{Verb: server.Get, ID: t.members[i].id, APIVersion: apiVersion})
	if err != nil {
		// The cluster no longer serves that version; what it stored is all there is.
		return stored
	}
	return result.Reply
}
