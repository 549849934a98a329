package chart

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/source/tree"
)

// Identify returns the name and version in Chart.yaml without loading the chart; both are "" if it cannot.
func Identify(t tree.Tree) (name, version string) {
	var metadata struct{ Name, Version string }
	if data, err := t.ReadFile(metadataFile); err != nil || yaml.Unmarshal(data, &metadata) != nil {
		return "", ""
	}
	return metadata.Name, metadata.Version
}

// LacksMetadata reports whether the tree holds a chart whose Chart.yaml is made when it is packaged.
func LacksMetadata(t tree.Tree) bool {
	return !Is(t) && t.Exists("templates") && (t.Exists("values.yaml") || t.Exists("templates/_helpers.tpl") || metadataDraft(t) != "")
}

// metadataDraft returns the file that Chart.yaml is made from, such as Chart.template.yaml; "" if there is none, or no need.
func metadataDraft(t tree.Tree) string {
	if Is(t) {
		return ""
	}
	entries, _ := fs.ReadDir(t.FS, t.Path("."))
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), "Chart") && strings.Contains(entry.Name(), ".yaml") {
			return entry.Name()
		}
	}
	return ""
}

// LoadUnbuilt reads a chart that lacks Chart.yaml, if the file that it is made from will do in its place.
func LoadUnbuilt(t tree.Tree, fetch Fetch) (*history.Release, error) {
	draft := metadataDraft(t)
	if draft == "" {
		return nil, errors.New("it has a chart's templates/, but no Chart.yaml; give the packaged chart")
	}
	release, err := Load(t, fetch)
	if err != nil {
		return nil, fmt.Errorf("it has no Chart.yaml, and does not load with %s in its place (%s); give the packaged chart", draft, err.Error())
	}
	release.Warnings = append(release.Warnings, *faultAt(draft, 0, "read in the place of Chart.yaml, which is missing"))
	return release, nil
}
