package ownership

import (
	"cmp"
	"slices"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/object"
)

// Owner is an entry with its innermost fields, as the object stores them.
type Owner struct {
	Entry
	Fields []object.Path
}

func (o Owner) owned() []object.Path { return o.Fields }

// Owners reads an object's managedFields.
func Owners(o object.Object) []Owner {
	var owners []Owner
	for _, entry := range Entries(o) {
		fields := entry.Paths()
		for _, path := range fields {
			// The server records a Secret's stringData as applied, and stores it as data.
			if path.HasPrefix("stringData") && o.ID().IsSecret() {
				path[0] = "data"
			}
		}
		owners = append(owners, Owner{entry, fields})
	}
	return owners
}

// Of returns the owners of a field or its parts or, if there are none, of an atomic
// value around it. T is Owner, or a type that embeds it.
func Of[T interface{ owned() []object.Path }](all []T, path object.Path) []T {
	var exact, around []T
	for _, owner := range all {
		switch {
		case slices.ContainsFunc(owner.owned(), func(p object.Path) bool { return p.HasPrefix(path...) }):
			exact = append(exact, owner)
		// Who owns the map of labels owns no label by that.
		case !path.HasPrefix("metadata") && slices.ContainsFunc(owner.owned(), func(p object.Path) bool { return path.HasPrefix(p...) }):
			around = append(around, owner)
		}
	}
	if len(exact) == 0 {
		return around
	}
	return exact
}

// Writers returns the managers that own the field at path, or a part of it, newest first.
func Writers(o object.Object, path object.Path) []finding.Writer {
	var writers []finding.Writer
	for _, owner := range Of(Owners(o), path) {
		writers = append(writers, owner.Writer())
	}
	slices.SortFunc(writers, func(a, b finding.Writer) int {
		return cmp.Or(cmp.Compare(b.Time, a.Time), cmp.Compare(a.Manager, b.Manager), cmp.Compare(a.Operation, b.Operation))
	})
	return slices.Compact(writers)
}
