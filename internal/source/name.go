package source

import (
	"cmp"
	"context"
	"path/filepath"

	"sigs.k8s.io/yaml"

	"github.com/vestige-k8s/vestige/internal/source/bundle"
	"github.com/vestige-k8s/vestige/internal/source/chart"
	"github.com/vestige-k8s/vestige/internal/source/medium"
	"github.com/vestige-k8s/vestige/internal/source/tree"
)

// nameAll names each entry that its medium could not: by the version that its
// files declare, else by its folder, else, where those clash, by its whole path.
func (l *loader) nameAll(ctx context.Context, entries []medium.Entry) error {
	var unnamed []*medium.Entry
	uses := map[string]int{}
	for i := range entries {
		entry := &entries[i]
		if entry.Name == "" {
			unnamed = append(unnamed, entry)
			err := l.withTree(ctx, entry, func(t tree.Tree, file string) error {
				if file == "" {
					entry.Name = declaredVersion(t)
				}
				return nil
			})
			if err != nil {
				return withOrigin(entry.Origin, err)
			}
			absolute, _ := filepath.Abs(entry.Origin)
			entry.Name = cmp.Or(entry.Name, filepath.Base(absolute))
		}
		uses[entry.Name]++
	}
	for _, entry := range unnamed {
		if uses[entry.Name] > 1 {
			entry.Name = filepath.ToSlash(entry.Origin)
		}
	}
	return nil
}

// declaredVersion returns the version in a release's own metadata, or "". Faults are left for its format to report.
func declaredVersion(t tree.Tree) string {
	if chart.Is(t) {
		_, version := chart.Identify(t)
		return version
	}
	if bundle.Is(t) {
		return bundle.Version(t)
	}
	for _, name := range [...]string{"release-manifests/release-metadata", "release-metadata"} {
		var metadata struct {
			Version string `json:"version"`
		}
		if data, err := t.ReadFile(name); err == nil && yaml.Unmarshal(data, &metadata) == nil {
			return metadata.Version
		}
	}
	return ""
}
