package chart

import (
	"slices"

	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/schema"
)

// lookups are the questions that a rendering put to the cluster, in order, with their answers.
type lookups []answer

type answer struct {
	query object.ID
	found []object.Object
}

// hold reports whether a cluster would give the same answers.
func (l lookups) hold(cluster func(object.ID) []object.Object) bool {
	return !slices.ContainsFunc(l, func(a answer) bool {
		var found []object.Object
		if cluster != nil {
			found = cluster(a.query)
		}
		return !slices.EqualFunc(a.found, found, func(a, b object.Object) bool { return object.Equal(a, b) })
	})
}

// recorder asks a cluster each question once, so that a rendering can be repeated without it.
type recorder struct {
	cluster func(object.ID) []object.Object
	answers lookups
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
