package source

import (
	"fmt"
	"slices"

	"github.com/vestige-k8s/vestige/internal/history"
	"github.com/vestige-k8s/vestige/internal/source/medium"
)

// choose sorts the entries and drops those that the options leave out, so that they are never read.
func (l *loader) choose(entries []medium.Entry) ([]medium.Entry, error) {
	slices.SortStableFunc(entries, compareEntries)
	names := entryNames(entries)
	index := history.NewIndex(names)
	floor, err := l.floor(names, index)
	if err != nil {
		return nil, err
	}
	skipped := map[int]bool{}
	for _, version := range l.Skip {
		i := index.Find(version)
		if i < 0 {
			return nil, fmt.Errorf("--skip %s names no release; the releases are %s", version, medium.Brief(names))
		}
		skipped[i] = true
	}
	var kept []medium.Entry
	for i, entry := range entries {
		if i >= floor && !skipped[i] {
			kept = append(kept, entry)
		}
	}
	switch {
	case len(kept) == 0:
		return nil, fmt.Errorf("--since and --skip leave no release; the releases are %s", medium.Brief(names))
	case len(kept) > history.MaxReleases:
		return nil, history.ErrTooManyReleases
	}
	return kept, nil
}

// floor returns the position of the oldest release that Since admits.
func (l *loader) floor(names []string, index history.Index) (int, error) {
	if l.Since == "" {
		return 0, nil
	}
	if i := index.Find(l.Since); i >= 0 {
		return i, nil
	}
	if _, ok := history.ParseVersion(l.Since); !ok {
		return 0, fmt.Errorf("--since %q is not a version; the releases are %s", l.Since, medium.Brief(names))
	}
	for i, name := range names {
		if _, versioned := history.ParseVersion(name); versioned && history.CompareNames(name, l.Since) >= 0 {
			return i, nil
		}
	}
	return 0, fmt.Errorf("--since %s is after every release; the releases are %s", l.Since, medium.Brief(names))
}

func compareEntries(a, b medium.Entry) int {
	switch {
	case a.WorkingTree == b.WorkingTree:
		return history.CompareNames(a.Name, b.Name)
	case a.WorkingTree:
		return 1
	}
	return -1
}

func entryNames(entries []medium.Entry) []string {
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name
	}
	return names
}
