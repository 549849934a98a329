package chart

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/common"
	"helm.sh/helm/v4/pkg/chart/v2/loader"

	"github.com/vestige-k8s/vestige/internal/core/history"
)

// ciDir is where chart-testing looks for a chart's other configurations.
const ciDir = "ci"

func isCIValues(name string) bool {
	return path.Dir(name) == ciDir && strings.HasSuffix(name, "-values.yaml")
}

// Configuration is one of the values files that a chart is tested with.
type Configuration struct {
	Name   string
	values map[string]any
}

// Configurations returns a release's ci/*-values.yaml, in name order.
func Configurations(release *history.Release) ([]Configuration, error) {
	c := Of(release)
	if c == nil {
		return nil, fmt.Errorf("release %s is not a Helm chart", release.Name)
	}
	var all []Configuration
	for _, f := range slices.SortedFunc(slices.Values(c.root.Files), func(a, b *common.File) int { return strings.Compare(a.Name, b.Name) }) {
		if !isCIValues(f.Name) {
			continue
		}
		values, err := parseValues(f.Name, f.Data)
		if err != nil {
			return nil, fmt.Errorf("release %s: %w", release.Name, err)
		}
		all = append(all, Configuration{f.Name, values})
	}
	return all, nil
}

// Under returns these values with others laid over them.
func (f Configuration) Under(values history.Values) history.Values {
	return loader.MergeMaps(f.values, values)
}
