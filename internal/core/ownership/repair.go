package ownership

import (
	"slices"

	"github.com/vestige-k8s/vestige/internal/core/object"
)

// WithEntries returns o with these managedFields. None is written as [{}], which
// tells the server to clear them, where a missing list tells it to keep them.
func WithEntries(o object.Object, entries ...Entry) object.Object {
	list := make([]any, len(entries))
	for i, entry := range entries {
		list[i] = map[string]any(entry)
	}
	if len(list) == 0 {
		list = []any{map[string]any{}}
	}
	return o.With(list, "metadata", "managedFields")
}

// Applied returns the entry of a manager's server-side applies, or nil.
func Applied(o object.Object, manager string) Entry {
	for _, entry := range Entries(o) {
		if entry.Manager() == manager && entry.Operation() == Apply && entry.Subresource() == "" {
			return entry
		}
	}
	return nil
}

// Claim returns the part of a live object that its adopter is to own: the fields
// that the manifest holds too. Applying it as a dry run makes the server, which
// knows every list's keys, write out the entry for them.
//
// With no manifest the claim is the object's body. Labels and annotations have
// many writers and the owner's next apply would delete those it omits, so they
// are claimed only where there is no body.
func Claim(live, manifest object.Object) object.Object {
	live = live.Content()
	claim := object.Object{}
	for key, v := range live {
		if key != "apiVersion" && key != "kind" && key != "metadata" {
			claim[key] = v
		}
	}
	if manifest != nil || len(claim) == 0 || live.ID().IsNamespace() {
		for _, key := range [...]string{"labels", "annotations"} {
			if v := live.Map("metadata", key); len(v) > 0 {
				claim = claim.With(v, "metadata", key)
			}
		}
	}
	if manifest != nil {
		if manifest.ID().IsSecret() {
			for key := range manifest.Map("stringData") {
				manifest = manifest.With("", "data", key)
			}
		}
		claim = shared(claim, manifest)
	}
	claim = claim.With(live.APIVersion(), "apiVersion").With(live.Kind(), "kind").With(live.Name(), "metadata", "name")
	if live.Namespace() != "" {
		claim = claim.With(live.Namespace(), "metadata", "namespace")
	}
	return claim
}

// shared keeps live values, which cannot be refused as changes, except in lists:
// a live list may hold other writers' items.
func shared(live, manifest object.Object) object.Object {
	out := object.Object{}
	for key, want := range manifest {
		have := live[key]
		if have == nil || want == nil {
			continue
		}
		switch want := want.(type) {
		case map[string]any:
			if child := shared(live.Map(key), want); len(child) > 0 {
				out[key] = map[string]any(child)
			}
		case []any:
			out[key] = want
		default:
			out[key] = have
		}
	}
	return out
}

// GiveBack returns o without a manager's entries. Each field that it held goes
// to the managers that own it in original.
func GiveBack(o object.Object, manager string, original []Entry) (object.Object, error) {
	entries := slices.DeleteFunc(Entries(o), func(e Entry) bool { return e.Manager() == manager })
	for _, held := range Entries(o) {
		if held.Manager() != manager {
			continue
		}
		for _, owner := range original {
			fields := owner.fields().Intersection(held.fields())
			if fields.Empty() {
				continue
			}
			i := slices.IndexFunc(entries, owner.Same)
			if i >= 0 {
				fields = fields.Union(entries[i].fields())
			} else {
				i, entries = len(entries), append(entries, owner)
			}
			var err error
			if entries[i], err = entries[i].withFields(fields); err != nil {
				return nil, err
			}
		}
	}
	return WithEntries(o, entries...), nil
}
