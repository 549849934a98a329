package replay

import (
	"slices"

	"github.com/vestige-k8s/vestige/internal/history"
	"github.com/vestige-k8s/vestige/internal/object"
)

// content is a release's manifests by object. A chart can have several.
type content struct {
	stage     *stage
	manifests map[object.ID][]history.Manifest
}

func (e *Engine) newContent(s *stage, manifests []history.Manifest) *content {
	c := &content{s, make(map[object.ID][]history.Manifest, len(manifests))}
	namespace := e.options.Namespace
	if s.Format == history.Payload {
		namespace = ""
	}
	for _, m := range manifests {
		m.Object = e.scopes.Place(m.Object, namespace)
		id := m.Object.ID()
		c.manifests[id] = append(c.manifests[id], m)
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	for id := range c.manifests {
		if e.ledgers[id] == nil {
			e.ledgers[id] = newLedger(id)
			e.revision++
		}
	}
	return c
}

type renderKey struct {
	install    bool
	valuesFrom *history.Release
}

// rendering is a template's output, with the answers that it depended on.
type rendering struct {
	answers []answer
	content *content
	err     error
}

type answer struct {
	query   object.ID
	objects []object.Object
}

// render returns what a release applies to a cluster. A template that fails
// only there yields its error beside the fresh install's content.
func (e *Engine) render(s *stage, t *track, w world, install bool) (*content, error) {
	if s.Template == nil || !s.applier.Traits().KeepsRelease {
		return s.fresh, nil
	}
	key := renderKey{install, w.valuesFrom}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, known := range s.renderings[key] {
		if !slices.ContainsFunc(known.answers, func(a answer) bool { return !equalObjects(a.objects, t.lookup(w, a.query)) }) {
			return known.content, known.err
		}
	}
	r := &rendering{content: s.fresh}
	manifests, err := s.Template.Render(history.Env{Install: install, ValuesFrom: w.valuesFrom, Lookup: func(query object.ID) []object.Object {
		e.noteLookup(query)
		found := t.lookup(w, query)
		r.answers = append(r.answers, answer{query, found})
		return found
	}})
	if r.err = err; err == nil {
		r.content = e.newContent(s, manifests)
	}
	s.renderings[key] = append(s.renderings[key], r)
	return r.content, r.err
}

func equalObjects(a, b []object.Object) bool {
	return slices.EqualFunc(a, b, func(a, b object.Object) bool { return object.Equal(a, b) })
}

func (e *Engine) noteLookup(query object.ID) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if !e.lookups[query] {
		e.lookups[query] = true
		e.revision++
	}
}

// matches reports whether a template's lookup finds the object.
func matches(query, id object.ID) bool {
	return id.Is(query.Group, query.Kind) && (query.Name == "" || query.Name == id.Name) &&
		(query.Namespace == "" || id.Namespace == "" || query.Namespace == id.Namespace)
}

// untilSettled runs work again while rendering turns up objects or lookups that its tracks lacked.
func (e *Engine) untilSettled(work func() error) error {
	for {
		before := e.revision
		if err := work(); err != nil || e.revision == before {
			return err
		}
	}
}
