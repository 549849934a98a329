package removal

import (
	"slices"

	"github.com/vestige-k8s/vestige/internal/core/object"
)

// WhyNotSet judges giving a field the value that a fresh install has. What the field holds
// now is lost, so it must pass the proof for a removal, item by item if it is a list.
func (p *Past) WhyNotSet(live object.Object, path object.Path, fresh any) string {
	j := judge{Past: p, live: live, Verdict: Verdict{owners: p.ownersOf(live)}}
	value, present := live.At(path)
	switch {
	case p.Unread != "":
		return p.Unread
	case !slices.ContainsFunc(p.Current, func(o object.Object) bool { return Has(o, path) }):
		return "the current release does not set it"
	case !present:
		return ""
	case len(j.UnrelatedManagers(path)) > 0:
		return "it was " + writtenBy(j.UnrelatedManagers(path))
	case !p.shipped(path, value) && !p.shippedItems(path, value, fresh):
		return "nothing shows that a release on this cluster shipped this value"
	}
	return ""
}

// shippedItems reports whether a list has only items of releases. An applier that appends has mixed several in one.
func (p *Past) shippedItems(path object.Path, value, fresh any) bool {
	have, isList := value.([]any)
	wanted, _ := fresh.([]any)
	var known []string
	for _, item := range wanted {
		known = append(known, digestOf(item))
	}
	for _, v := range p.Versions {
		known = slices.Concat(known, digestsOf(v.Stored, path), digestsOf(v.Written, path))
	}
	return isList && !slices.ContainsFunc(have, func(item any) bool { return !slices.Contains(known, digestOf(item)) })
}
