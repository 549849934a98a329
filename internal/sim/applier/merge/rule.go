// Package merge carries out tables of per-field rules, which is how OpenShift's
// appliers update an object: read it, change the fields they know, write it back.
//
// Existing is what the cluster holds and required what the manifest says. Nothing
// is changed in place, and whatever stays the same is shared with the result.
package merge

import (
	"slices"

	"github.com/vestige-k8s/vestige/internal/core/object"
)

// Verb is what a rule does to the existing value.
type Verb int

// The verbs.
const (
	// Ignore keeps the value from creation. It is the rule of every field not listed.
	Ignore Verb = iota
	// Replace takes the required value, or removes the field if there is none.
	Replace
	// IfGiven takes the required value unless that is absent, null or "".
	IfGiven
	// AddKeys writes a map's required keys and keeps the others.
	AddKeys
	// Keep merges or appends each required item of a list, by key, and removes none.
	Keep
	// Prune is Keep, after which items with a key that is not required are removed.
	Prune
	// Sync merges each existing item with the first required one of its key or
	// removes it, then appends the required items whose key is still missing.
	Sync
	// Union appends the required items that a list lacks, comparing whole items.
	Union
	// Inline applies Fields to a struct that is always there, if only as {}.
	Inline
	// Descend applies Fields if both sides have the struct, and copies it whole if only required does.
	Descend
)

// Absence is what Descend does when required lacks the struct.
type Absence int

// The absences.
const (
	Stays Absence = iota
	Removed
	RemovedUnlessEmpty
)

// Rule says how one field is merged.
type Rule struct {
	Verb Verb
	// Fields are the rules inside a struct, for Inline and Descend.
	Fields Fields
	Absent Absence

	// Key identifies a list's items.
	Key func(item object.Object) string
	// Item merges two items of the same key; nil overwrites the existing one.
	Item *Rule
	// BuildNew makes a new item by merging into an empty one, instead of copying it.
	BuildNew bool
	// DropRepeats makes Union remove all but the first copy of a required item.
	DropRepeats bool
	// Markers lets a key, or an item's uid, that ends in "-" remove its match.
	Markers bool

	// Plain marks a field whose Go type cannot tell false or 0 from absent.
	Plain bool
	// Default stands in for an absent required value.
	Default any
	// Fill edits the required value before the merge, mostly to add nested defaults.
	Fill func(existing, required any) any
	// When limits the rule to structs for which it holds; an earlier rule for the field covers the rest.
	When func(existing, required object.Object) bool
	// Neutral is a value that a manifest can give to get the behaviour of an absent field.
	Neutral any
}

// By keys a list by one text field of its items.
func By(field string) func(object.Object) string {
	return func(item object.Object) string {
		key, _ := item[field].(string)
		return key
	}
}

// Fields are the rules for a struct's fields.
type Fields []field

type field struct {
	name string
	// rules are tried last to first.
	rules []Rule
}

// With returns f with a rule for the named fields, which overrides any earlier one.
func (f Fields) With(rule Rule, names ...string) Fields {
	f = slices.Clone(f)
	for _, name := range names {
		i := slices.IndexFunc(f, func(entry field) bool { return entry.name == name })
		if i < 0 {
			i, f = len(f), append(f, field{name: name})
		}
		f[i].rules = append(slices.Clip(f[i].rules), rule)
	}
	return f
}

// rule returns the rule in force, or nil if the field is ignored.
func (f *field) rule(existing, required object.Object) *Rule {
	for i := len(f.rules) - 1; i >= 0; i-- {
		if rule := &f.rules[i]; rule.When == nil || rule.When(existing, required) {
			return rule
		}
	}
	return nil
}
