package admit

import (
	"errors"
	"slices"

	"helm.sh/helm/v4/pkg/chart/v2/loader"

	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/manifest"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/source/chart"
)

// Charts is an input that holds charts, which can be rendered again with more values.
type Charts struct {
	// releases are all the arguments, charts or not, as they were first rendered.
	releases []*history.Release
	env      history.Env
}

// render returns the whole input with the settings on top of the user's values.
func (c *Charts) render(settings []setting) ([]manifest.Doc, error) {
	values, err := valuesOf(settings)
	if err != nil {
		return nil, err
	}
	env := c.env
	env.Values = loader.MergeMaps(env.Values, values)
	var docs []manifest.Doc
	for _, release := range c.releases {
		rendering, err := release.Render(env)
		if err != nil {
			return nil, err
		}
		if len(rendering.Unread) > len(release.Unread) || len(rendering.Warnings) > len(release.Warnings) {
			return nil, errors.New("the values bring new faults")
		}
		for _, m := range rendering.Manifests {
			docs = append(docs, under(release.Dir, m.Doc))
		}
	}
	return docs, nil
}

// ships reports whether a chart made the object, whose user therefore cannot edit it.
func (c *Charts) ships(id object.ID) bool {
	return slices.ContainsFunc(c.releases, func(release *history.Release) bool {
		return chart.Of(release) != nil && slices.ContainsFunc(release.Manifests, func(m history.Manifest) bool {
			return m.Object.Kind() == id.Kind && m.Object.Name() == id.Name
		})
	})
}

// settable lists every value of the charts, maps included, with what it is now.
func (c *Charts) settable() ([]setting, error) {
	var all []setting
	for _, release := range c.releases {
		if chart.Of(release) == nil {
			continue
		}
		values, err := chart.Of(release).Settable(c.env.Values)
		if err != nil {
			return nil, err
		}
		all = appendValues(all, nil, values)
	}
	return all, nil
}
