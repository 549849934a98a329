package chart

import (
	"go.yaml.in/yaml/v4"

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
