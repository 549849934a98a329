package chart

import (
	"bytes"
	"slices"

	"helm.sh/helm/v4/pkg/chart/common"
	helmchart "helm.sh/helm/v4/pkg/chart/v2"

	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
)

// Bare returns what the chart renders without the user's strings and numbers: with its defaults, and
// with others in their place. Whatever those hold is the chart's own, however a template transforms a value.
func (c *Chart) Bare(env history.Env) []object.Object {
	var objects []object.Object
	for _, values := range []map[string]any{{}, otherValue(map[string]any(env.Values)).(map[string]any)} {
		// A chart may refuse either, and then less is known to be its own.
		env.Values = values
		if rendering, err := (&setting{chart: c, env: env}).render(history.Env{Upgrade: env.Upgrade}); err == nil {
			objects = append(objects, history.Objects(rendering.Manifests)...)
		}
	}
	return objects
}

// otherValue keeps the shape of values, and their booleans, so that the same templates are on.
func otherValue(v any) any {
	switch v := v.(type) {
	case map[string]any:
		out := make(map[string]any, len(v))
		for key, child := range v {
			out[key] = otherValue(child)
		}
		return out
	case []any:
		out := make([]any, len(v))
		for i, item := range v {
			out[i] = otherValue(item)
		}
		return out
	case int64:
		return v + 1
	case float64:
		return v*2 + 1
	case nil, bool:
		return v
	}
	if v == "" {
		return v
	}
	return "stand-in"
}

// Holds reports whether a file of the chart or of a dependency has the text.
func (c *Chart) Holds(text string) (found bool) {
	has := func(f *common.File) bool { return bytes.Contains(f.Data, []byte(text)) }
	walk(c.root, func(sub *helmchart.Chart) {
		found = found || slices.ContainsFunc(sub.Raw, has) || slices.ContainsFunc(sub.Templates, has) || slices.ContainsFunc(sub.Files, has)
	})
	return found
}
