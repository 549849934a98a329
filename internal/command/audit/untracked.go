package audit

import (
	"slices"
	"strings"
	"unicode"

	"github.com/vestige-k8s/vestige/internal/check/rule"
	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/ownership"
)

// blamesManagers reports whether a failure is of the kind that missing managedFields cause.
func blamesManagers(message string) bool {
	message = strings.ToLower(message)
	return slices.ContainsFunc([]string{"field manager", "fieldmanager", "managedfields", "managed fields", ownership.BeforeFirstApply},
		func(phrase string) bool { return strings.Contains(message, phrase) })
}

// mentions holds the words of a failure's message, to tell which objects it names.
type mentions struct {
	text  string
	words map[string]bool
}

func mentionsIn(message string) mentions {
	m := mentions{strings.ToLower(message), map[string]bool{}}
	for _, word := range strings.FieldsFunc(m.text, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(`"'(),;[]{}=\`, r) }) {
		word = strings.TrimRight(word, ".:")
		m.words[word] = true
		// Both kind/name and kind/namespace/name are usual.
		if _, rest, ok := strings.Cut(word, "/"); ok {
			m.words[rest] = true
		}
	}
	return m
}

// names reports whether the message gives an object's kind, name and namespace.
func (m mentions) names(id object.ID) bool {
	named := m.words[id.Namespace+"/"+id.Name] || m.words[id.Name] && (id.Namespace == "" || m.words[id.Namespace])
	return named && strings.Contains(m.text, strings.ToLower(id.Kind))
}

// untrackedByFailure finds, in a dump with no managedFields at all, the objects that an operator's failure shows to lack them.
func (a *auditor) untrackedByFailure() (hits []rule.Hit) {
	if !a.snapshot.Stripped {
		return nil
	}
	seen := map[object.ID]bool{}
	for _, failure := range rule.Run(a.cluster, a.rules[rule.OperatorDegraded]) {
		if !blamesManagers(failure.Message) {
			continue
		}
		m := mentionsIn(failure.Message)
		for id := range a.snapshot.Objects {
			if m.names(id) && !seen[id] {
				seen[id] = true
				hits = append(hits, rule.Hit{
					Rule: rule.UntrackedObject, Severity: finding.Info, Subject: id,
					Message: "it seems to have no managedFields, which this dump cannot show",
				})
			}
		}
	}
	return hits
}

// Reference names an object as --adopt takes it: KIND[.GROUP]/[NAMESPACE/]NAME.
func Reference(id object.ID) string {
	parts := []string{strings.TrimSuffix(strings.ToLower(id.Kind)+"."+id.Group, "."), id.Namespace, id.Name}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "/")
}
