package chart

import (
	"fmt"
	"regexp"
	"strings"

	commonutil "helm.sh/helm/v4/pkg/chart/common/util"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"

	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
)

var valueInTemplate = regexp.MustCompile(`\.Values((?:\.\w+)+)`)

// Settable returns the values in force, with those of the enabled dependencies. One
// that the chart's own templates name, and that has no default, is there as nil.
func (c *Chart) Settable(values history.Values) (map[string]any, error) {
	enabled := clone(c.root)
	if err := chartutil.ProcessDependencies(enabled, copyValues(values)); err != nil {
		return nil, fmt.Errorf("the values do not fit the chart's dependencies: %w", err)
	}
	coalesced, err := commonutil.CoalesceValues(enabled, values)
	if err != nil {
		return nil, fmt.Errorf("the values do not fit the chart: %w", err)
	}
	all := copyValues(coalesced)
	for _, template := range c.root.Templates {
		for _, match := range valueInTemplate.FindAllSubmatch(template.Data, -1) {
			declare(all, strings.Split(string(match[1][1:]), "."))
		}
	}
	return all, nil
}

func declare(values map[string]any, path object.Path) {
	if values[path[0]] == nil {
		values[path[0]] = nil
		if len(path) > 1 {
			values[path[0]] = map[string]any{}
		}
	}
	if child, isMap := values[path[0]].(map[string]any); isMap && len(path) > 1 {
		declare(child, path[1:])
	}
}
