package chart

import (
	"bytes"
	"reflect"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/common"
	helmchart "helm.sh/helm/v4/pkg/chart/v2"

	"github.com/vestige-k8s/vestige/internal/core/history"
)

// Same reports whether a working tree still holds a tag's chart. What a release job
// does before it packages is no change: it stamps the tag's version, and leaves new files about.
func Same(tag, working *history.Release) bool {
	a, b := Of(tag), Of(working)
	if a == nil || b == nil {
		return a == b
	}
	before, after := a.root.Metadata, b.root.Metadata
	stamped := before.Version != after.Version && history.CompareNames(after.Version, tag.Name) == 0
	return (stamped || before.Version == after.Version && before.AppVersion == after.AppVersion) && sameChart(a.root, b.root)
}

func sameChart(tag, working *helmchart.Chart) bool {
	within := func(files, others []*common.File, prefix string) bool {
		return !slices.ContainsFunc(files, func(f *common.File) bool {
			return strings.HasPrefix(f.Name, prefix) && !slices.ContainsFunc(others, func(other *common.File) bool {
				return other.Name == f.Name && bytes.Equal(bytes.ReplaceAll(f.Data, []byte("\r"), nil), bytes.ReplaceAll(other.Data, []byte("\r"), nil))
			})
		})
	}
	if len(tag.Templates) != len(working.Templates) || !within(tag.Templates, working.Templates, "") ||
		!within(tag.Files, working.Files, "") || !within(working.Files, tag.Files, "crds/") ||
		!reflect.DeepEqual(tag.Values, working.Values) || !reflect.DeepEqual(tag.Metadata.Dependencies, working.Metadata.Dependencies) {
		return false
	}
	return len(tag.Dependencies()) == len(working.Dependencies()) && !slices.ContainsFunc(tag.Dependencies(), func(sub *helmchart.Chart) bool {
		return !slices.ContainsFunc(working.Dependencies(), func(other *helmchart.Chart) bool { return sub.Name() == other.Name() && sameChart(sub, other) })
	})
}
