package chart

import (
	"slices"

	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/schema"
)

// lookups are the questions that a rendering put to the cluster, in order, with their answers.
type lookups []answer

type answer struct {
	query object.ID
	found []object.Object
}

// decision is a tree of what a chart has rendered. A rendering asks its questions in
// an order that only their answers decide, so those lead to its result.
type decision struct {
	query object.ID
	// next has a step for each object of an answer, and then one for nil.
	next map[object.Ref]*decision

	result *history.Rendering
	err    error
}

// follow returns the leaf that a cluster's answers lead to; nil if there is none yet.
func (d *decision) follow(cluster func(object.ID) []object.Object) *decision {
	for d != nil && d.result == nil && d.err == nil {
		if d.next == nil {
			return nil
		}
		var found []object.Object
		if cluster != nil {
			found = cluster(d.query)
		}
		for _, o := range append(slices.Clip(found), nil) {
			if d != nil {
				d = d.next[o.Ref()]
			}
		}
	}
	return d
}

func (d *decision) add(answers lookups, result *history.Rendering, err error) {
	for _, a := range answers {
		if d.query != a.query {
			*d = decision{query: a.query}
		}
		for _, o := range append(slices.Clip(a.found), nil) {
			if d.next == nil {
				d.next = map[object.Ref]*decision{}
			}
			if d.next[o.Ref()] == nil {
				d.next[o.Ref()] = &decision{}
			}
			d = d.next[o.Ref()]
		}
	}
	d.result, d.err = result, err
}

// recorder asks a cluster each question once, so that a rendering can be repeated without it.
type recorder struct {
	cluster func(object.ID) []object.Object
	answers lookups
	// calls are those of templates, with repetitions.
	calls lookups
}

// repeats reports whether the cluster gives these answers too.
func (r *recorder) repeats(answers lookups) bool {
	return !slices.ContainsFunc(answers, func(a answer) bool { return !slices.EqualFunc(a.found, r.find(a.query), object.Same) })
}

func (r *recorder) find(query object.ID) []object.Object {
	if i := slices.IndexFunc(r.answers, func(a answer) bool { return a.query == query }); i >= 0 {
		return r.answers[i].found
	}
	var found []object.Object
	if r.cluster != nil {
		found = r.cluster(query)
	}
	r.answers = append(r.answers, answer{query, found})
	return found
}

// lookup is the template function. Templates may change what they get, so they get copies.
func (r *recorder) lookup(apiVersion, kind, namespace, name string) (map[string]any, error) {
	query := object.Object{"apiVersion": apiVersion, "kind": kind}.ID()
	query.Name = name
	if !new(schema.Scopes).ClusterScoped(query) {
		query.Namespace = namespace
	}
	found := r.find(query)
	r.calls = append(r.calls, answer{query, found})
	if name != "" {
		// An empty namespace means all of them only in a list.
		if len(found) == 0 || query.Namespace == "" && found[0].Namespace() != "" {
			return map[string]any{}, nil
		}
		return found[0].DeepCopy(), nil
	}
	items := make([]any, len(found))
	for i, o := range found {
		items[i] = map[string]any(o.DeepCopy())
	}
	return map[string]any{"apiVersion": apiVersion, "kind": kind + "List", "metadata": map[string]any{}, "items": items}, nil
}
