package replay

import (
	"reflect"
	"slices"

	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/scenario"
)

// Most releases leave most objects as they were. This file finds the operations that do the
// same to an object, so that its step is taken once for all of them.

// methodOf returns an early operation that treats manifests as this one does. The caller holds e.mu.
func (e *Engine) methodOf(op *scenario.Operation) *scenario.Operation {
	// A tool that knows its release is like no other, so only the latest few are tried.
	const tried = 4
	for _, known := range e.methods[max(len(e.methods)-tried, 0):] {
		if known.Attempt == op.Attempt && known.Format == op.Format && known.KubeVersion == op.KubeVersion &&
			reflect.DeepEqual(known.Tool, op.Tool) && reflect.DeepEqual(known.Operator, op.Operator) {
			return known
		}
	}
	e.methods = append(e.methods, op)
	return op
}

// place gives an object its namespace, in one copy for all the releases that ship it. The caller holds e.mu.
func (e *Engine) place(format history.Format, o object.Object) object.Object {
	key := placeKey{format, o.Ref()}
	if e.placed[key] == nil {
		e.placed[key] = e.scenario.Place(&e.scopes, format, o)
	}
	return e.placed[key]
}

type placeKey struct {
	format history.Format
	object object.Ref
}

// deed is what a content does to one object, but for any manifests before the last.
type deed struct {
	method               *scenario.Operation
	manifest, shippedCRD object.Ref
}

// firstAlike returns the first content that was seen to do to the object what this one does. The caller holds c.mu.
func (c *stateCache) firstAlike(next *content, shippedCRD object.Object) *content {
	manifests := next.manifests[c.id]
	key := deed{next.method, history.Last(manifests).Object.Ref(), shippedCRD.Ref()}
	first := c.deeds[key]
	if first == nil {
		c.deeds[key] = next
	} else if slices.EqualFunc(first.manifests[c.id], manifests, sameManifest) {
		return first
	}
	return next
}

func sameManifest(a, b history.Manifest) bool {
	return object.Same(a.Object, b.Object) && a.Role == b.Role &&
		slices.EqualFunc(a.Generated, b.Generated, slices.Equal) && slices.EqualFunc(a.Revised, b.Revised, slices.Equal)
}
