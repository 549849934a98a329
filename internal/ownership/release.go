package ownership

import (
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/vestige-k8s/vestige/internal/object"
)

// Release returns e without the innermost fields for which drop holds, and
// without the parents that it owned only for their sake. It is nil if nothing is left.
func (e Entry) Release(drop func(object.Path) bool) (Entry, error) {
	all, kept := e.fields(), &fieldpath.Set{}
	all.Leaves().Iterate(func(leaf fieldpath.Path) {
		path := make(object.Path, len(leaf))
		for i, element := range leaf {
			path[i] = segment(element)
		}
		if drop(path) {
			return
		}
		for end := range leaf {
			if parent := leaf[:end+1]; all.Has(parent) {
				kept.Insert(parent.Copy())
			}
		}
	})
	if kept.Empty() {
		return nil, nil
	}
	return e.withFields(kept)
}
