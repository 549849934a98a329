// Package removal is the proof that a field or an object may be removed, which apply,
// fix cluster and fix manifests share. It is pure. Unless the user names it, a thing goes only if
//
//  1. this cluster got it from this release,
//  2. the current release does not ship it,
//  3. nobody else's data goes with it, and
//  4. that is certain.
//
// Each Why function returns the reason for which a thing must stay, or "".
package removal

import (
	"slices"

	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/ownership"
	"github.com/vestige-k8s/vestige/internal/core/record"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver"
)

// Version is an object as one release ships it.
type Version struct {
	// Written is the manifest, and Stored what a server makes of it.
	Written, Stored object.Object
}

// NewVersion returns a manifest with its stored form, in the API version of the live object. A real server
// cannot dry-run the creation of an object that exists, nor read an old release's API versions and CRDs,
// so the model says what it would store. A manifest that the model rejects stands for itself.
func NewVersion(model *apiserver.Server, id object.ID, apiVersion string, written, crd object.Object) Version {
	result, err := model.Do(nil, crd, apiserver.Request{Verb: apiserver.Create, ID: id, APIVersion: written.APIVersion(), Body: written})
	if err == nil && written.APIVersion() != apiVersion {
		result, err = model.Do(result.Stored, nil, apiserver.Request{Verb: apiserver.Get, ID: id, APIVersion: apiVersion})
	}
	if err != nil {
		return Version{Written: written, Stored: written}
	}
	return Version{Written: written, Stored: result.Reply}
}

// Past is the evidence about one object.
type Past struct {
	// Manager is the field manager of a release that apply keeps; "" for any other.
	Manager string
	// IsApplier reports whether a field manager holds the manifest of any object that the release still ships. It may be nil.
	IsApplier func(manager string) bool
	Shape     *object.Shape

	// Versions are those that the cluster may have got. If Recorded, it is known to have got them.
	Versions []Version
	Recorded bool
	// Current holds what the current release ships of the object.
	Current []object.Object
	// Unread says why it is not known what the current release ships; "" if it is.
	Unread string

	// Applied is the stored form of what Manager applied last, which shows the defaults that came of it.
	Applied object.Object
	// Residue are fields that an earlier apply proved to be leftovers, and did not get to remove.
	Residue []object.Path
	// Obsolete fields go whatever their value and owner: those with a removal marker, and other tools' bookkeeping.
	Obsolete []object.Path

	// items are those that the last apply put in lists, and shared the fields in which it kept others' values.
	items  record.Lists
	shared []object.Path
}

// Remember adds what the release's inventory says of the object.
func (p *Past) Remember(item record.Item) {
	p.Residue, p.items = item.Residue, item.Lists
	for _, kept := range item.Kept {
		p.shared = append(p.shared, kept.Path)
	}
}

// WasLastApplied reports whether kubectl last gave the object this very manifest. That
// is evidence even of a release that the cluster's recorded route does not have.
func WasLastApplied(live, written object.Object) bool {
	applied := ownership.LastApplied(live)
	return applied != nil && len(object.Diff(applied.Content().Without("metadata", "namespace"), written.Content().Without("metadata", "namespace"), nil)) == 0
}

// shipped reports whether any release gives the field this value.
func (p *Past) shipped(path object.Path, value any) bool {
	return slices.ContainsFunc(p.Versions, func(v Version) bool { return v.holds(path, value) })
}

func (v Version) holds(path object.Path, value any) bool {
	return holds(v.Stored, path, value) || holds(v.Written, path, value)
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

// matches returns the fields that a manifest sets, and whether the live object has every one with the manifest's value.
func (p *Past) matches(live object.Object, v Version) (paths []object.Path, whole bool) {
	for path, stored := range leaves(v.Stored.Content(), p.Shape) {
		// A Secret's stringData is stored as data.
		if isEmpty(stored) || !Has(v.Written, path) && !path.HasPrefix("data") || isBookkeeping(path) {
			continue
		}
		if value, _ := live.At(path); !v.holds(path, value) {
			return nil, false
		}
		paths = append(paths, path)
	}
	return paths, true
}
