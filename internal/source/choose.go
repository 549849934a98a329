package source

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/source/medium"
)

// choose sorts the entries and drops those that the options leave out, so that they are never read.
func (l *loader) choose(entries []medium.Entry) (kept []medium.Entry, notices []string, err error) {
	slices.SortStableFunc(entries, compareEntries)
	names := entryNames(entries)
	index := history.NewIndex(names)
	first, err := l.floor(names, index)
	if err != nil {
		return nil, nil, err
	}
	skipped, err := l.skipped(names, index)
	if err != nil {
		return nil, nil, err
	}
	last, target := len(entries)-1, index.Find(l.Until)
	if target >= first && !skipped[target] {
		last = target
	}
	var early, backports []string
	for i := first; i <= last; i++ {
		switch entry := entries[i]; {
		case skipped[i], l.Only != nil && !entry.WorkingTree && !l.Only(entry.Name):
		case entry.PreRelease && !l.PreReleases && l.Only == nil && i != target && entry.Name != l.Since:
			early = append(early, entry.Name)
		case i < target && last == target && !l.Backports && entries[target].Date != 0 && entry.Date > entries[target].Date:
			backports = append(backports, entry.Name)
		default:
			kept = append(kept, entry)
		}
	}
	if len(early) > 0 {
		notices = append(notices, fmt.Sprintf("Left out, as pre-releases: %s. Add them with --pre-releases.", medium.Brief(early)))
	}
	if len(backports) > 0 {
		notices = append(notices, fmt.Sprintf("Left out, as made after %s: %s.", entries[target].Name, medium.Brief(backports)))
	}
	return kept, notices, checkKept(kept, names, early)
}

// checkKept refuses a choice that leaves nothing to upgrade from, which would look like a clean result.
func checkKept(kept []medium.Entry, names, early []string) error {
	switch empty := len(kept) == 0 || kept[0].WorkingTree && len(names) > 1; {
	case empty && len(early) > 0:
		return fmt.Errorf("there are only pre-releases (%s); add --pre-releases", medium.Brief(early))
	case empty:
		return fmt.Errorf("--since and --skip leave no release; the releases are %s", medium.Brief(names))
	case len(kept) > history.MaxReleases:
		return history.ErrTooManyReleases
	}
	return nil
}

func (l *loader) skipped(names []string, index history.Index) (map[int]bool, error) {
	skipped := map[int]bool{}
	for _, version := range l.Skip {
		i := index.Find(version)
		if i < 0 {
			return nil, fmt.Errorf("--skip %s names no release; the releases are %s", version, medium.Brief(names))
		}
		skipped[i] = true
	}
	return skipped, nil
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
		return cmp.Or(history.CompareNames(a.Name, b.Name), cmp.Compare(a.Date, b.Date), history.CompareBuilds(a.Name, b.Name))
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
