package rule

import "slices"

// ForChanges returns the rules by which a change to a cluster is judged.
func ForChanges() []Rule { return InScope(Anywhere, AgainstFresh) }

// Named returns the rules with those IDs.
func Named(ids ...string) []Rule {
	return slices.DeleteFunc(All(), func(r Rule) bool { return !slices.Contains(ids, r.ID) })
}

// Introduced returns the hits that hold after a change and did not before it.
func Introduced(before, after []Hit) []Hit {
	held := make(map[Key]bool, len(before))
	for _, hit := range before {
		held[hit.Key()] = true
	}
	return slices.DeleteFunc(slices.Clone(after), func(hit Hit) bool { return held[hit.Key()] })
}
