package chart

import (
	"path"
	"slices"
	"strings"

	"github.com/vestige-k8s/vestige/internal/core/history"
)

// ciDir is where chart-testing looks for a chart's other configurations.
const ciDir = "ci"

func isCIValues(name string) bool {
	return path.Dir(name) == ciDir && strings.HasSuffix(name, "-values.yaml")
}

// Tests returns the chart's ci/*-values.yaml, in name order.
func (c *Chart) Tests() []history.ValuesFile {
	var all []history.ValuesFile
	for _, f := range c.root.Files {
		if isCIValues(f.Name) {
			values, err := parseValues(f.Name, f.Data)
			all = append(all, history.ValuesFile{Name: f.Name, Values: values, Err: err})
		}
	}
	slices.SortFunc(all, func(a, b history.ValuesFile) int { return strings.Compare(a.Name, b.Name) })
	return all
}
