package ownership

import (
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/vestige-k8s/vestige/internal/core/object"
)

// Release returns o with each manager's hold ended on the innermost fields for which
// drop holds, and on the parents that it owned only for their sake. It is o itself if there are none.
func Release(o object.Object, drop func(Entry, object.Path) bool) (object.Object, error) {
	var entries []Entry
	changed := false
	for _, entry := range Entries(o) {
		kept, released := entry.without(drop)
		changed = changed || released
		switch {
		case !released:
			entries = append(entries, entry)
		case !kept.Empty():
			rest, err := entry.withFields(kept)
			if err != nil {
				return nil, err
			}
			entries = append(entries, rest)
		}
	}
	if !changed {
		return o, nil
	}
	return WithEntries(o, entries...), nil
}

func (e Entry) without(drop func(Entry, object.Path) bool) (kept *fieldpath.Set, released bool) {
	all, kept := e.fields(), &fieldpath.Set{}
	for leaf := range all.Leaves().All() {
		if drop(e, pathOf(leaf)) {
			released = true
			continue
		}
		for end := range leaf {
			if parent := leaf[:end+1]; all.Has(parent) {
				kept.Insert(parent.Copy())
			}
		}
	}
	return kept, released
}
