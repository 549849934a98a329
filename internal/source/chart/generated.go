package chart

import (
	"slices"

	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/schema"
)

// markGenerated runs the chart again with other stand-ins and a later revision.
// Whatever then differs is generated, however many functions it passed through.
func (out *output) markGenerated(first *run, texts map[string]string) {
	const laterRevision = 3
	j, again := out.job, *first
	if !j.traits.readsRevision {
		again.only = out.effects.among(out.effects.variable)
	}
	again.stand, again.revision = standIns{other: true}, laterRevision
	out.eachChanged(texts, again.try(), func(m *history.Manifest, other object.Object) {
		m.Generated = differingFields(m.Object, other)
		if j.traits.readsRevision {
			m.Revised = m.Generated
		}
	})
	if j.traits.readsRevision && first.stand.calls > 0 {
		again.revision = j.revision()
		out.eachChanged(texts, again.try(), func(m *history.Manifest, other object.Object) {
			drawn := differingFields(m.Object, other)
			m.Revised = slices.DeleteFunc(slices.Clone(m.Revised), func(p object.Path) bool {
				return slices.ContainsFunc(drawn, func(d object.Path) bool { return slices.Equal(d, p) })
			})
		})
	}
	if !j.env.Upgrade || !j.traits.readsRevision {
		return
	}
	// A printed revision must read as in a fresh install, or names and immutable fields would seem to change.
	again.stand, again.revision = standIns{}, 1
	out.eachChanged(texts, again.try(), func(m *history.Manifest, first object.Object) {
		for _, path := range m.Generated {
			value, _ := first.At(path)
			m.Object = m.Object.WithAt(path, value)
		}
	})
}

func differingFields(o, other object.Object) (paths []object.Path) {
	for _, d := range object.Diff(o, other, schema.ShapeOf(o, nil)) {
		paths = append(paths, d.Path)
		if o.ID().IsSecret() && d.Path.HasPrefix("stringData") {
			paths = append(paths, object.Path{"data"}.Child(d.Path[1:]...))
		}
	}
	return paths
}

// eachChanged pairs the output's objects with those of another run, in the
// templates whose text differs. A run that fails has nothing to show.
func (out *output) eachChanged(texts, otherTexts map[string]string, visit func(*history.Manifest, object.Object)) {
	for name, otherText := range otherTexts {
		if text, ran := texts[name]; !ran || text == otherText {
			continue
		}
		manifests := out.files[name].manifests
		others, _, err := out.job.parse(name, otherText, func(int) object.Position { return object.Position{} })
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
