package merge

import (
	"slices"

	"github.com/vestige-k8s/vestige/internal/core/object"
)

// Decision is the rule that settles what happens to a field.
type Decision struct {
	Rule
	// Path leads to the field that the rule is for: the one asked about, or a parent.
	Path object.Path
}

// Trace follows a path through the rules as Merge would, to the one that decides.
// It ends at a Descend only if required lacks that struct, and at a list unless
// the path goes on into an item that both sides have and whose fields have rules.
func (f Fields) Trace(path object.Path, existing, required object.Object) Decision {
	for depth := 0; depth < len(path); depth++ {
		name, here := path[depth], path[:depth+1]
		i := slices.IndexFunc(f, func(entry field) bool { return entry.name == name })
		if i < 0 {
			return Decision{Path: here}
		}
		rule := f[i].rule(existing, required)
		if rule == nil {
			return Decision{Path: here}
		}
		have, want := existing[name], required[name]
		inner := rule
		if rule.Item != nil && depth+2 < len(path) {
			depth++
			inner, have, want = rule.Item, ItemAt(have, path[depth]), ItemAt(want, path[depth])
		}
		entered := inner.Verb == Inline && (inner == rule || want != nil) || inner.Verb == Descend && want != nil
		if !entered || depth == len(path)-1 {
			return Decision{*rule, here}
		}
		f, existing, required = inner.Fields, AsMap(have), AsMap(want)
	}
	return Decision{}
}

// ItemAt returns the item of a list that a path segment names, or nil.
func ItemAt(list any, segment string) any {
	if i := object.FindItem(AsList(list), segment); i >= 0 {
		return AsList(list)[i]
	}
	return nil
}
