package chart

import (
	"slices"

	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/schema"
)

// markGenerated runs the chart again with other stand-ins and a later revision.
// Whatever then differs is generated, however many functions it passed through.
func (j *job) markGenerated(out *output, cluster *recorder) {
	const laterRevision = 3
	j.eachChanged(out, &standIns{other: true}, laterRevision, cluster, func(m *history.Manifest, other object.Object) {
		for _, d := range object.Diff(m.Object, other, schema.ShapeOf(m.Object, nil)) {
			m.Generated = append(m.Generated, d.Path)
			if m.Object.ID().IsSecret() && d.Path.HasPrefix("stringData") {
				m.Generated = append(m.Generated, object.Path{"data"}.Child(d.Path[1:]...))
			}
		}
	})
	if !j.env.Upgrade || !j.traits.readsRevision {
		return
	}
	// A printed revision must read as in a fresh install, or names and immutable fields would seem to change.
	j.eachChanged(out, &standIns{}, 1, cluster, func(m *history.Manifest, first object.Object) {
		for _, path := range m.Generated {
			value, _ := first.At(path)
			m.Object = m.Object.WithAt(path, value)
		}
	})
}

// eachChanged pairs the output's objects with those of another run, in the
// templates whose text differs. A run that fails has nothing to show.
func (j *job) eachChanged(out *output, stand *standIns, revision int, cluster *recorder, visit func(*history.Manifest, object.Object)) {
	texts, err := j.run(j.enabled, stand, revision, cluster)
	if err != nil {
		return
	}
	for name, manifests := range out.manifests {
		if texts[name] == out.texts[name] {
			continue
		}
		others, _, err := j.parse(name, texts[name], func(int) object.Position { return object.Position{} })
		if err != nil {
			continue
		}
		for i := range manifests {
			if other := counterpart(manifests, others, i); other != nil {
				visit(&manifests[i], other)
			}
		}
	}
}

// counterpart goes by position where it can, because the name itself may be generated.
func counterpart(manifests, others []history.Manifest, i int) object.Object {
	o := manifests[i].Object
	if len(others) == len(manifests) && others[i].Object.Kind() == o.Kind() {
		return others[i].Object
	}
	if k := slices.IndexFunc(others, func(m history.Manifest) bool { return m.Object.ID() == o.ID() }); k >= 0 {
		return others[k].Object
	}
	return nil
}
