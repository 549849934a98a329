package source

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/source/bundle"
	"github.com/vestige-k8s/vestige/internal/source/chart"
	"github.com/vestige-k8s/vestige/internal/source/medium"
	"github.com/vestige-k8s/vestige/internal/source/payload"
	"github.com/vestige-k8s/vestige/internal/source/tree"
)

// nameAll names each entry that its medium could not: by the version that its
// files declare, else by its folder, else, where those clash, by a version in its path or the whole path.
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
	if nameByPaths(unnamed) {
		return nil
	}
	clashing := slices.DeleteFunc(unnamed, func(entry *medium.Entry) bool { return uses[entry.Name] == 1 })
	for _, entry := range clashing {
		uses[versionInPath(entry.Origin)]++
	}
	// A shell expands */deploy with 1.10 before 1.9, so the order given will not do for those.
	byVersion := !slices.ContainsFunc(clashing, func(entry *medium.Entry) bool {
		version := versionInPath(entry.Origin)
		return version == "" || uses[version] > 1
	})
	for _, entry := range clashing {
		entry.Name = filepath.ToSlash(entry.Origin)
		if byVersion {
			entry.Name = versionInPath(entry.Origin)
		}
	}
	return nil
}

// nameByPaths takes the versions in the paths where each has its own, and some release declares none or only 0.0.0.
func nameByPaths(entries []*medium.Entry) bool {
	versions, unversioned := map[string]bool{"": true}, false
	for _, entry := range entries {
		versions[versionInPath(entry.Origin)] = true
		unversioned = unversioned || medium.LikenessOf(entry.Name) == medium.Unversioned || history.CompareNames(entry.Name, "0.0.0") == 0
	}
	if !unversioned || len(entries) < 2 || len(versions) <= len(entries) {
		return false
	}
	for _, entry := range entries {
		entry.Name = versionInPath(entry.Origin)
	}
	return true
}

// versionInPath returns the innermost folder that is named like 1.2, or "".
func versionInPath(origin string) string {
	for _, folder := range slices.Backward(strings.Split(filepath.ToSlash(origin), "/")) {
		if medium.LikenessOf(folder) == medium.Dotted {
			return folder
		}
	}
	return ""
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
	return payload.Version(t)
}
