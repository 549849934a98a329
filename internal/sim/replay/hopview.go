package replay

import (
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/types"

	"github.com/vestige-k8s/vestige/internal/check/rule"
	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/kubeapi"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver/validation"
	"github.com/vestige-k8s/vestige/internal/sim/scenario"
)

// outline is what the manifests alone tell of a hop.
func (e *Engine) outline(from, to *scenario.Operation) *rule.Hop {
	kubeMinor, _ := kubeapi.Minor(to.KubeVersion)
	return &rule.Hop{
		Before: rule.Side{Release: from.Release, Shipped: e.Shipped(from)}, After: rule.Side{Release: to.Release, Shipped: e.Shipped(to)},
		Tool: to.Tool, Verb: to.Verb, Release: e.releaseID(), KubeMinor: kubeMinor, Fresh: e.Shipped(to),
	}
}

// viewOf is a hop of the whole cluster as rules see it.
func (e *Engine) viewOf(previous *scenario.Operation, h *hop, others object.Set) *rule.Hop {
	seen := e.outline(previous, h.op)
	seen.Before.Objects, seen.After.Objects = e.readAll(h.group, h.from), e.readAll(h.group, h.to)
	maps.Copy(seen.Before.Objects, others)
	maps.Copy(seen.After.Objects, others)
	install := sync.OnceValues(func() (hop, error) { return e.hop(h.group, h.group.empty(), h.op, true) })
	seen.Install = func(id object.ID) (object.Object, error) {
		born, err := install()
		if err != nil {
			return nil, err
		}
		if end := born.to.states[h.group.indexOf(id)]; end.halted == "" {
			return end.stored, nil
		}
		_, _, err = e.retake(&born, id, nil)
		return nil, err
	}
	e.attach(seen, h)
	return seen
}

// attach makes a view answer for one hop.
func (e *Engine) attach(seen *rule.Hop, h *hop) {
	seen.Verb, seen.After.Shipped = h.verb, h.content.manifests
	seen.Refused = func(id object.ID) bool {
		return slices.ContainsFunc(h.events, func(ev event) bool { return ev.kind == refused && ev.id == id })
	}
	seen.Requests = func(id object.ID) []apiserver.Request {
		i := h.group.indexOf(id)
		if i < 0 {
			return nil
		}
		_, writes, _ := e.retake(h, id, h.from.states[i].stored)
		return writes
	}
	seen.IfPatched = func(id object.ID, manager string, patch object.Object) (object.Object, error) {
		i := h.group.indexOf(id)
		stored := h.from.states[i].stored
		patched, err := e.server.Do(stored, h.group.crdOf(h.from, i), apiserver.Request{
			Verb: apiserver.Patch, ID: id, APIVersion: stored.APIVersion(), PatchType: types.MergePatchType, Body: patch, Manager: manager,
		})
		if err != nil {
			return nil, err
		}
		next, _, err := e.retake(h, id, patched.Stored)
		return next.stored, err
	}
}

// retake takes a member's step again from a stored object, as the cache keeps only where a step ends.
func (e *Engine) retake(h *hop, id object.ID, stored object.Object) (state, []apiserver.Request, error) {
	key, crd := e.stepOf(h, h.group.indexOf(id))
	return e.passes(h.op, newStep(id, key, crd), stored)
}

// mends takes the hop again with a hit's edit. That must end the hit, and bring no other of its rule, no refusal and no loss.
func (e *Engine) mends(h *hop, seen *rule.Hop, r rule.Rule, hit rule.Hit, known []rule.Hit) bool {
	edited := *h
	edited.content, edited.events = h.content.with(hit.Subject, hit.Fix.Edit), nil
	edited.to.states = slices.Clone(h.to.states)
	again := *seen
	again.After.Objects = maps.Clone(seen.After.Objects)
	for i, m := range h.group.members {
		// An edit of the name concerns two objects.
		if m.id != hit.Subject && len(edited.content.manifests[m.id]) == len(h.content.manifests[m.id]) {
			continue
		}
		key, crd := e.stepOf(&edited, i)
		next, events, err := e.apply(m.id, key, crd)
		if err != nil || len(events) > 0 || len(validation.Create(next.stored)) > 0 {
			return false
		}
		edited.to.states[i] = &sharedState{state: next}
		again.After.Objects[m.id] = e.read(h.group, edited.to, i, "")
	}
	e.attach(&again, &edited)
	return !slices.ContainsFunc(rule.RunHop(&again, r), func(left rule.Hit) bool {
		isNew := !slices.ContainsFunc(known, func(old rule.Hit) bool { return old.Key() == left.Key() })
		return left.Key() == hit.Key() || isNew && left.Severity.AtLeast(hit.Severity)
	})
}

// with returns the content after an edit to one object's manifests.
func (c *content) with(id object.ID, edit *finding.Edit) *content {
	edited := *c
	edited.manifests = maps.Clone(c.manifests)
	delete(edited.manifests, id)
	for _, m := range c.manifests[id] {
		m.Object = m.Object.WithAt(edit.Path, edit.Value)
		m.Generated = slices.DeleteFunc(slices.Clone(m.Generated), func(p object.Path) bool { return p.HasPrefix(edit.Path...) })
		edited.manifests[m.Object.ID()] = slices.Concat(edited.manifests[m.Object.ID()], []history.Manifest{m})
	}
	return &edited
}
