// Package waiver sets findings aside: one by one with a reason, or all that a
// baseline holds. They stay in the report, but do not fail the run.
package waiver

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/object"
)

// Waiver accepts the findings that match all its selectors. In a selector, * stands for any text.
type Waiver struct {
	ID, Rule, Group, Kind, Namespace, Name, Path string
	Reason                                       string
	// Expires is the last day on which it holds, as 2006-01-02; "" for ever.
	Expires string
	// Source is where it was written.
	Source object.Position
}

// Field is one key of a waiver in the configuration file.
type Field struct {
	Key, Doc string
	Value    *string
	// of reads the texts that a selector is matched with; nil for other fields.
	of func(*finding.Finding) []string
}

// Selects reports whether the field narrows which findings are waived.
func (f Field) Selects() bool { return f.of != nil }

// Fields lists the waiver's keys.
func (w *Waiver) Fields() []Field {
	type f = *finding.Finding
	return []Field{
		{"id", "The finding's ID.", &w.ID, func(f f) []string { return []string{f.Key} }},
		{"rule", "The finding's type, such as orphan, or an audit's rule.", &w.Rule, func(f f) []string { return []string{f.Rule, string(f.Type)} }},
		{"group", "The object's API group.", &w.Group, func(f f) []string { return []string{f.Group} }},
		{"kind", "The object's kind.", &w.Kind, func(f f) []string { return []string{f.Kind} }},
		{"namespace", "The object's namespace.", &w.Namespace, func(f f) []string { return []string{f.Namespace} }},
		{"name", "The object's name.", &w.Name, func(f f) []string { return []string{f.Name} }},
		{"path", "The field as reports print it, or its segments as a list or joined by dots. It covers the fields below it.", &w.Path, pathTexts},
		{"reason", "Why the finding is acceptable.", &w.Reason, nil},
		{"expires", "The last day on which the waiver holds, as YYYY-MM-DD.", &w.Expires, nil},
	}
}

func pathTexts(f *finding.Finding) []string {
	var texts []string
	for i := range f.Path {
		texts = append(texts, f.Path[:i+1].String(), strings.Join(f.Path[:i+1], "."))
	}
	return texts
}

// Validate says what a waiver lacks.
func (w *Waiver) Validate() error {
	if strings.TrimSpace(w.Reason) == "" {
		return errors.New("a waiver needs a reason")
	}
	if _, err := time.Parse(time.DateOnly, w.Expires); w.Expires != "" && err != nil {
		return fmt.Errorf("expires is %q; write the date as YYYY-MM-DD", w.Expires)
	}
	for _, field := range w.Fields() {
		if field.Selects() && *field.Value != "" {
			return nil
		}
	}
	return errors.New("a waiver must say what it waives: an id, or any of rule, group, kind, namespace, name and path")
}

// matcher compiles the selectors once for all findings.
func (w *Waiver) matcher() func(*finding.Finding) bool {
	var selectors []Field
	var patterns []*regexp.Regexp
	for _, field := range w.Fields() {
		if field.Selects() && *field.Value != "" {
			glob := strings.ReplaceAll(regexp.QuoteMeta(strings.ToValidUTF8(*field.Value, "?")), `\*`, ".*")
			selectors, patterns = append(selectors, field), append(patterns, regexp.MustCompile("(?s)^"+glob+"$"))
		}
	}
	return func(f *finding.Finding) bool {
		for i, field := range selectors {
			if !slices.ContainsFunc(field.of(f), patterns[i].MatchString) {
				return false
			}
		}
		return true
	}
}

// Apply marks the findings that waivers match, and adds a notice for each waiver that does nothing.
func Apply(r *finding.Report, waivers []Waiver, today time.Time) {
	for _, w := range waivers {
		if w.Expires != "" && w.Expires < today.Format(time.DateOnly) {
			r.Notices = append(r.Notices, fmt.Sprintf("%s: the waiver expired on %s; renew or remove it", w.Source, w.Expires))
			continue
		}
		matches, used := w.matcher(), false
		for i := range r.Findings {
			if f := &r.Findings[i]; matches(f) {
				used = true
				if f.Suppressed == nil || f.Suppressed.By != finding.Waiver {
					f.Suppressed = &finding.Suppression{By: finding.Waiver, Reason: w.Reason}
				}
			}
		}
		if !used && len(r.Unread) == 0 {
			r.Notices = append(r.Notices, fmt.Sprintf("%s: the waiver matches no finding; remove it, unless another run needs it", w.Source))
		}
	}
}
