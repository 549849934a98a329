package snapshot

import (
	"cmp"
	"slices"
	"sync"

	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/schema"
)

// HelmRelease is the revisions of one release, newest first.
type HelmRelease []HelmRevision

// HelmReleases returns the releases that Helm recorded, by namespace and name.
func (s *Snapshot) HelmReleases() []HelmRelease {
	var releases []HelmRelease
	for _, r := range slices.SortedFunc(slices.Values(s.Helm), func(a, b HelmRevision) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Release, b.Release), cmp.Compare(a.Storage, b.Storage), b.Number-a.Number)
	}) {
		if last := len(releases) - 1; last >= 0 && releases[last][0].Namespace == r.Namespace && releases[last][0].Release == r.Release && releases[last][0].Storage == r.Storage {
			releases[last] = append(releases[last], r)
		} else {
			releases = append(releases, HelmRelease{r})
		}
	}
	return releases
}

// Name reads like "shop/web".
func (h HelmRelease) Name() string { return h[0].Namespace + "/" + h[0].Release }

// Whole reports whether every revision since the install is there and can be read.
func (h HelmRelease) Whole() bool {
	return len(h) > 0 && len(h) == h[0].Number && !slices.ContainsFunc(h, func(r HelmRevision) bool { return r.content == nil })
}

// Succeeded reports whether Helm completed the revision.
func (r HelmRevision) Succeeded() bool {
	return r.Status == "deployed" || r.Status == "superseded" && !r.unfinished
}

// SinceInstall leaves out the revisions of an earlier install that was uninstalled with its history kept.
func (h HelmRelease) SinceInstall() HelmRelease {
	if i := slices.IndexFunc(h, func(r HelmRevision) bool { return r.Uninstalled }); i > 0 {
		return h[:i]
	}
	return h
}

// Current returns the last revision that succeeded, and the failed or pending ones after it, which may have been applied in part.
func (h HelmRelease) Current() HelmRelease {
	// A rollback that fails marks the revision before it superseded, whatever became of that.
	for _, succeeded := range []func(HelmRevision) bool{func(r HelmRevision) bool { return r.Status == "deployed" }, HelmRevision.Succeeded} {
		if i := slices.IndexFunc(h, succeeded); i >= 0 {
			return h[:i+1]
		}
	}
	return h
}

// Stored holds the manifests and hooks of some revisions.
type Stored struct {
	namespace string
	byID      map[object.ID][]object.Object
}

// Stored reads the revisions. If one cannot be read, it returns the others with that error.
func (h HelmRelease) Stored() (Stored, error) {
	stored := Stored{byID: map[object.ID][]object.Object{}}
	var scopes schema.Scopes
	var unreadable error
	for _, r := range slices.Backward(h) {
		manifests, err := r.Manifests()
		stored.namespace, unreadable = r.Namespace, cmp.Or(unreadable, err)
		for _, m := range manifests {
			scopes.Learn(m.Object)
		}
		for _, m := range manifests {
			o := scopes.Place(m.Object, r.Namespace)
			stored.byID[o.ID()] = append(stored.byID[o.ID()], o)
		}
	}
	return stored, unreadable
}

// Of returns an object's manifests, oldest first.
func (s Stored) Of(id object.ID) []object.Object {
	// A record lacks the chart's crds/, so a cluster-scoped kind may have been taken for a namespaced one.
	if id.Namespace == "" && s.byID[id] == nil {
		id.Namespace = s.namespace
	}
	return s.byID[id]
}

// OtherHelm returns a function that names the Helm release, but for those of own, that now ships an object; "" if none does.
func (s *Snapshot) OtherHelm(own []string) func(object.ID) string {
	others := slices.DeleteFunc(s.HelmReleases(), func(h HelmRelease) bool { return slices.Contains(own, h.Name()) })
	read := sync.OnceValue(func() []Stored {
		stored := make([]Stored, len(others))
		for i, h := range others {
			// The objects of a record that cannot be read still have Helm's annotations.
			stored[i], _ = h.Current().Stored()
		}
		return stored
	})
	return func(id object.ID) string {
		if i := slices.IndexFunc(read(), func(stored Stored) bool { return len(stored.Of(id)) > 0 }); i >= 0 {
			return others[i].Name()
		}
		return ""
	}
}
