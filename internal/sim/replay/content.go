package replay

import (
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/applier"
	"github.com/vestige-k8s/vestige/internal/sim/scenario"
)

// content is what an operation applies, by object. One that renders on the cluster can have several.
type content struct {
	op *scenario.Operation
	// method is an operation that treats manifests as op does.
	method    *scenario.Operation
	manifests map[object.ID][]history.Manifest
	static    bool
}

type contentKey struct {
	op        *scenario.Operation
	rendering *history.Rendering
}

func (e *Engine) contentOf(op *scenario.Operation, rendering *history.Rendering) *content {
	e.mu.Lock()
	defer e.mu.Unlock()
	key := contentKey{op, rendering}
	if known := e.contents[key]; known != nil {
		return known
	}
	c := &content{op, e.methodOf(op), make(map[object.ID][]history.Manifest, len(rendering.Manifests)), rendering.Static}
	for _, m := range rendering.Manifests {
		m.Object = e.place(op.Format, m.Object)
		if m.Revised != nil && !op.Tool.Traits().RendersOnCluster {
			// Such a tool renders every release as the first revision.
			m.Generated, m.Revised = m.Random(), nil
		}
		id := m.Object.ID()
		c.manifests[id] = append(c.manifests[id], m)
		if e.caches[id] == nil {
			e.caches[id] = newStateCache(id)
			e.revision++
		}
	}
	e.contents[key] = c
	return c
}

// render returns what a hop applies. A template that fails only on this cluster yields its error beside the
// fresh install's content. A rollback renders nothing, as it applies a manifest that was stored.
func (e *Engine) render(h *hop) (*content, error) {
	fresh, env := e.fresh[h.op], e.scenario.Env(h.op)
	env.Upgrade = h.verb == applier.Upgrade
	if env.Upgrade && h.op.ReuseValues && h.op.Template != nil {
		env.DefaultsFrom = h.from.defaultsFrom
	}
	if fresh.static && env.DefaultsFrom == nil || !h.op.Tool.Traits().RendersOnCluster || h.verb == applier.Rollback {
		return fresh, nil
	}
	group, from := h.group, h.from
	env.Lookup = func(query object.ID) []object.Object {
		e.noteLookup(query)
		return group.lookup(from, query)
	}
	rendering, err := h.op.Render(env)
	if err != nil {
		return fresh, err
	}
	return e.contentOf(h.op, rendering), nil
}

func (e *Engine) noteLookup(query object.ID) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if !e.lookups[query] {
		e.lookups[query] = true
		e.revision++
	}
}

// untilSettled runs work again while rendering turns up objects or lookups that its groups lacked.
func (e *Engine) untilSettled(work func() error) error {
	for {
		before := e.revision
		if err := work(); err != nil || e.revision == before {
			return err
		}
	}
}
