package replay

import (
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver"
	"github.com/vestige-k8s/vestige/internal/sim/applier"
	"github.com/vestige-k8s/vestige/internal/sim/scenario"
)

// templateFailed is the refusal of a chart that renders for an install but not for this upgrade.
const templateFailed apiserver.Reason = "template-failed"

// hop is one operation on a group of objects.
type hop struct {
	group *objectGroup
	op    *scenario.Operation
	// verb is what the tool takes the operation for.
	verb     applier.Verb
	birth    bool
	content  *content
	from, to groupState
	events   []event
}

// hop takes a group through an operation, which at a birth is an install.
func (e *Engine) hop(g *objectGroup, from groupState, op *scenario.Operation, birth bool) (hop, error) {
	h := hop{group: g, op: op, birth: birth, from: from, to: groupState{make([]*sharedState, len(from.states)), from.releaseState}}
	attempt := op.Attempt
	if birth {
		attempt.Verb = applier.Install
	}
	h.to.record, h.verb = op.Tool.Begin(from.record, attempt)
	if e.reusesValues && op.Tool.Traits().RendersOnCluster && !op.Failed && (h.verb != applier.Upgrade || !op.ReuseValues) {
		h.to.defaultsFrom = op.Release
	}
	var err error
	h.content, err = e.render(&h)
	if err != nil {
		h.events = append(h.events, event{kind: refused, id: e.releaseID(), refusal: &apiserver.Refusal{Reason: templateFailed, Message: err.Error()}})
	}
	for i, m := range g.members {
		before := from.states[i]
		if before.halted != "" || before == m.absent && len(h.content.manifests[m.id]) == 0 {
			h.to.states[i] = before
			continue
		}
		if m.crd >= 0 && h.to.states[m.crd].halted != "" {
			h.to.states[i] = m.share(op, state{before.stored, before.memory, "the upgrade of its CRD is refused"})
			continue
		}
		key, crd := e.stepOf(&h, i)
		result, err := m.step(key, e.shippedCRD(op, m.id), func() (state, []event, error) { return e.apply(m.id, key, crd) })
		if err != nil {
			return hop{}, err
		}
		h.to.states[i], h.events = result.to, append(h.events, result.events...)
		if h.deletes(m.namespace) || h.deletes(m.crd) {
			h.to.states[i] = m.share(op, state{memory: result.to.memory})
		}
	}
	h.events = append(h.events, h.clashes()...)
	h.events = append(h.events, h.unservedInRecord()...)
	return h, nil
}

// deletes reports whether member i, which the hop has passed, is gone after it.
func (h *hop) deletes(i int) bool {
	return i >= 0 && h.from.states[i].stored != nil && h.to.states[i].stored == nil
}

// stepOf returns what the step of member i depends on, and the CRD that serves it.
func (e *Engine) stepOf(h *hop, i int) (stepKey, object.Object) {
	key := stepKey{from: h.from.states[i], content: h.content, verb: h.verb, record: h.to.record}
	at, crd := h.group.members[i].crd, h.group.crdOf(h.to, i)
	if h.deletes(at) {
		// Tools prune last, so the old definition still serves this hop.
		crd = h.group.crdOf(h.from, i)
	} else if crd == nil && at >= 0 && !h.birth {
		key.kindMissing = installs(e.Shipped(h.op)[h.group.members[at].id])
	}
	key.crd = crd.Ref()
	return key, crd
}

// clashes finds a Service that cannot be written because one that the release drops
// still holds its node port or address: most tools delete last, if at all.
func (h *hop) clashes() (events []event) {
	early, _ := h.op.Tool.(applier.EarlyPruner)
	for i, m := range h.group.members {
		if !m.id.Is("", "Service") || !apiserver.Reserves(h.to.states[i].stored) {
			continue
		}
		live := h.from.states[i].stored
		for j, holder := range h.group.members {
			if len(h.content.manifests[holder.id]) > 0 || early != nil && h.deletes(j) && early.PrunesBefore(h.from.states[j].stored, h.to.states[i].stored) {
				continue
			}
			if refusal := apiserver.Clash(live, h.to.states[i].stored, h.from.states[j].stored); refusal != nil {
				events = append(events, event{kind: refused, id: m.id, before: live, refusal: refusal})
			}
		}
	}
	return events
}

// follow takes a group along one route.
func (e *Engine) follow(g *objectGroup, route ...*scenario.Operation) (groupState, error) {
	at := g.empty()
	for i, op := range route {
		h, err := e.hop(g, at, op, i == 0)
		if err != nil {
			return groupState{}, err
		}
		at = h.to
	}
	return at, nil
}

// read returns member i as a client gets it in one API version; as it was last written if that is "".
func (e *Engine) read(g *objectGroup, at groupState, i int, apiVersion string) object.Object {
	stored := at.states[i].stored
	if stored == nil {
		return nil
	}
	if apiVersion == "" {
		apiVersion = stored.APIVersion()
	}
	result, err := e.server.Do(stored, g.crdOf(at, i), apiserver.Request{Verb: apiserver.Get, ID: g.members[i].id, APIVersion: apiVersion})
	if err != nil {
		// The cluster no longer serves that version; what it stored is all there is.
		return stored
	}
	return result.Reply
}

// readAll returns every object of a group that exists.
func (e *Engine) readAll(g *objectGroup, at groupState) object.Set {
	objects := object.Set{}
	for i, m := range g.members {
		if o := e.read(g, at, i, ""); o != nil {
			objects[m.id] = o
		}
	}
	return objects
}
