package replay

import (
	"cmp"

	"github.com/vestige-k8s/vestige/internal/object"
	"github.com/vestige-k8s/vestige/internal/server"
)

// templateFailed is the refusal of a chart that renders for an install but not for this upgrade.
const templateFailed server.Reason = "template-failed"

// releaseID stands for the Helm release, where a refusal is about no one object.
func (e *Engine) releaseID(s *stage) object.ID {
	return object.ID{Group: "helm.sh", Kind: "Release", Namespace: e.options.Namespace, Name: cmp.Or(e.options.ReleaseName, s.InstallName)}
}

// recordAfter returns Helm's record once a release is applied.
func (e *Engine) recordAfter(r record, s *stage) record {
	switch traits := s.applier.Traits(); {
	case traits.KeepsRelease && r.installer == "":
		if r.installer = traits.Name; e.options.ReuseValues {
			r.valuesFrom = s.Release
		}
	case traits.KeepsRelease && !traits.ServerSide:
		// Helm 3 writes a record with no apply method, which Helm 4 reads as client-side.
		r.installer = traits.Name
	}
	return r
}

// hop takes a track into a release: by an upgrade, or by its birth.
func (e *Engine) hop(t *track, w world, s *stage, birth bool) (world, []event, error) {
	next := world{make([]*cell, len(w.cells)), e.recordAfter(w.record, s)}
	install := birth || w.installer == "" && next.installer != ""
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
	return next, append(events, clashes(t, w, next, c)...), nil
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
