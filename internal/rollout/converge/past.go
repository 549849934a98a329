// Package converge decides, field by field, what must change for a live object
// to equal a fresh install, and what belongs to someone else. It is pure.
//
// A field that the manifest does not set is removed only on proof: the release's
// own manager alone owns it, or an earlier release shipped that very value and
// every owner is one of the tools that applied the release before.
package converge

import (
	"slices"

	"github.com/vestige-k8s/vestige/internal/object"
)

// Version is an object as one release ships it.
type Version struct {
	// Written is the manifest, and Stored what a server makes of it.
	Written, Stored object.Object
}

// Past is what is known of an object's releases.
type Past struct {
	// Manager is the release's field manager.
	Manager string
	Shape   *object.Shape
	// Versions are the earlier releases' and the target's.
	Versions []Version
	// Applied is the stored form of what Manager applied last, which shows the defaults that came of it.
	Applied object.Object
	// Residue are fields that an earlier apply proved to be leftovers, and did not get to remove.
	Residue []object.Path
	// Obsolete fields go whatever their value and owner: those with a removal marker, and other tools' bookkeeping.
	Obsolete []object.Path
}

// shipped reports whether any release gives the field this value.
func (p *Past) shipped(path object.Path, value any) bool {
	return slices.ContainsFunc(p.Versions, func(v Version) bool {
		return holds(v.Stored, path, value) || holds(v.Written, path, value)
	})
}

func holds(o object.Object, path object.Path, value any) bool {
	have, ok := valueAt(o, path)
	return ok && object.Equal(object.Prune(have), object.Prune(value))
}

// stable lists the fields on which every release and the live object agree. Whoever applied any release set them all.
func (p *Past) stable(live object.Object) []object.Path {
	if len(p.Versions) == 0 {
		return nil
	}
	var paths []object.Path
	for path, value := range leaves(p.Versions[0].Written, p.Shape) {
		differs := func(v Version) bool { return !holds(v.Written, path, value) }
		if !isEmpty(value) && holds(live, path, value) && !slices.ContainsFunc(p.Versions, differs) {
			paths = append(paths, path)
		}
	}
	return paths
}
