package cvo

import (
	"strings"

	"github.com/vestige-k8s/vestige/internal/sim/applier/merge"
)

// row gives fields, separated by spaces, a rule from one release on. A later
// row for a field overrides an earlier one; before its first row it is ignored.
type row struct {
	fields string
	since  Minor
	rule   merge.Rule
}

// table returns the rules in force at m.
func (m Minor) table(rows ...row) merge.Fields {
	var fields merge.Fields
	for _, r := range rows {
		if r.since <= m {
			fields = fields.With(r.rule, strings.Fields(r.fields)...)
		}
	}
	return fields
}

// inline is the rule for a struct that is always there.
func (m Minor) inline(rows ...row) merge.Rule {
	return merge.Rule{Verb: merge.Inline, Fields: m.table(rows...)}
}

func ignored() merge.Rule { return merge.Rule{} }
func replace() merge.Rule { return merge.Rule{Verb: merge.Replace} }
func addKeys() merge.Rule { return merge.Rule{Verb: merge.AddKeys, Neutral: ""} }
func union() merge.Rule   { return merge.Rule{Verb: merge.Union} }

// replacePlain is for fields where false and 0 are the same as absent.
func replacePlain() merge.Rule { return merge.Rule{Verb: merge.Replace, Plain: true} }

func replaceOr(fallback any) merge.Rule { return merge.Rule{Verb: merge.Replace, Default: fallback} }

func replaceFilled(fill func(existing, required any) any) merge.Rule {
	return merge.Rule{Verb: merge.Replace, Fill: fill}
}

// ifGiven takes the value that behaves like an absent field, or nil if there is none.
func ifGiven(neutral any) merge.Rule { return merge.Rule{Verb: merge.IfGiven, Neutral: neutral} }

func keep(key string) merge.Rule  { return merge.Rule{Verb: merge.Keep, Key: merge.By(key)} }
func prune(key string) merge.Rule { return merge.Rule{Verb: merge.Prune, Key: merge.By(key)} }

func syncByName(item merge.Rule) merge.Rule {
	return merge.Rule{Verb: merge.Sync, Key: merge.By("name"), Item: &item}
}

func descend(fields merge.Fields, absent merge.Absence) merge.Rule {
	return merge.Rule{Verb: merge.Descend, Fields: fields, Absent: absent}
}
