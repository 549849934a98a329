package replay

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"sync"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/schema"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver"
	"github.com/vestige-k8s/vestige/internal/sim/applier"
	"github.com/vestige-k8s/vestige/internal/sim/scenario"
)

var lineNumbers = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`:\d+`) })

// explainEvents turns refused hops and data loss into findings, one for each
// change in the history, however many hops meet it.
func (s *subject) explainEvents() {
	type change struct {
		*result
		first routeEvent
		trace trace
	}
	var changes []*change
	byKey := map[string]*change{}
	for _, seen := range s.routeEvents {
		r := &result{Finding: finding.Finding{Type: finding.DataLoss, ID: seen.id, At: seen.at.Name}, at: seen.at}
		var tr trace
		if seen.kind == refused {
			r.Type, r.Path, r.Error = finding.UpgradeBlocked, seen.refusal.Path, seen.refusal.Message
			r.Message, r.alsoRefused = changeMessage(seen.refusal, r.At), slices.Clone(seen.refusal.Others)
			tr = s.traceRefusal(r, seen)
		} else {
			tr = s.traceLoss(r, seen)
		}
		c := byKey[r.Key]
		if c == nil {
			c = &change{r, seen, tr}
			byKey[r.Key], changes = c, append(changes, c)
		}
		c.births = c.births.union(seen.from.births)
		c.alsoRefused = slices.DeleteFunc(c.alsoRefused, func(p object.Path) bool { return !r.isAlsoRefused(p) })
	}
	for _, c := range changes {
		c.via, c.upgraded = c.first.route(), c.first.before
		s.results = append(s.results, c.result)
		if c.ID != s.id {
			s.concludeTemplateFailure(c.result, c.first.refusal)
			continue
		}
		c.fresh = s.installed[s.plan.index[c.first.at]]
		if c.Type == finding.DataLoss {
			s.locateLoss(c.result, c.trace)
		} else {
			s.locateRefusal(c.result, c.first, c.trace)
		}
		s.conclude(c.result, c.trace.changedAt, applier.Case{Refusal: c.first.refusal})
	}
}

func (r *result) isAlsoRefused(path object.Path) bool {
	return slices.ContainsFunc(r.alsoRefused, func(p object.Path) bool { return slices.Equal(p, path) })
}

// wasRefused reports whether released refusals already stop all the hops that this one does, so that it only adds to the server's message.
func (r *result) wasRefused(released map[string]*result) bool {
	var births []string
	for _, old := range released {
		if old.Type == finding.UpgradeBlocked && old.ID == r.ID && r.isAlsoRefused(old.Path) {
			births = append(births, old.BornIn...)
		}
	}
	return len(births) > 0 && !slices.ContainsFunc(r.BornIn, func(birth string) bool { return !slices.Contains(births, birth) })
}

// traceRefusal finds the release that changed the refused field, which a hop may have skipped over.
func (s *subject) traceRefusal(r *result, seen routeEvent) trace {
	refusal := seen.refusal
	if seen.id != s.id || len(refusal.Path) == 0 && len(refusal.Fields) == 0 {
		// No field changed: the applier, the cluster's version or a template did.
		identity := []string{string(refusal.Reason)}
		if refusal.Reason == templateFailed {
			// Each failure is its own finding, on whatever line later releases have it.
			identity = append(identity, lineNumbers().ReplaceAllString(refusal.Message, ""))
		}
		r.Key = r.KeyWith(identity...)
		return trace{has: s.mark(func(object.Object) bool { return true })}
	}
	fields := refusedFields(refusal)
	values := func(o object.Object) any {
		if refusal.Reason == apiserver.TooLarge {
			// What such a field holds changes with every release.
			return apiserver.SizeRefusal(o) != nil
		}
		var all []any
		for _, field := range fields {
			all = append(all, project(o, field))
		}
		return all
	}
	differ := func(before, after object.Object) bool { return !object.Equal(values(before), values(after)) }
	if refusal.Reason == apiserver.StoredVersion {
		differ = dropsVersion
	}
	at := s.plan.index[seen.at]
	changedAt := s.lastChange(at, differ)
	anchor := s.installed[cmp.Or(changedAt, at)]
	tr := trace{s.mark(func(o object.Object) bool { return object.Equal(values(o), values(anchor)) }), changedAt}
	r.Redacted = slices.ContainsFunc(fields, func(p object.Path) bool { return object.IsSecretValue(s.id, p) })
	earlier, newValue := 0, ""
	for i := s.lastChange(changedAt-1, differ); i > 0; i = s.lastChange(i-1, differ) {
		if tr.has[i] || r.Redacted {
			earlier++
		}
	}
	if !r.Redacted {
		newValue = finding.Text(values(anchor))
	}
	r.Key = r.KeyWith(string(refusal.Reason), newValue, strconv.Itoa(earlier))
	return tr
}

// refusedFields names the fields to watch, without item keys, so that every hop that meets one change agrees on them.
func refusedFields(refusal *apiserver.Refusal) []object.Path {
	switch {
	case refusal.Reason == apiserver.StoredVersion:
		return []object.Path{{"spec", "versions", "name"}}
	case len(refusal.Fields) == 0:
		return []object.Path{refusal.Path}
	case refusal.Reason == apiserver.Immutable && len(refusal.Path) > 1 && refusal.Fields[0].HasPrefix(refusal.Path...):
		return []object.Path{refusal.Path}
	}
	return refusal.Fields
}

func dropsVersion(before, after object.Object) bool {
	return slices.ContainsFunc(before.Items("spec", "versions"), func(version object.Object) bool {
		return object.FindItem(after.List("spec", "versions"), "name="+version.Text("name")) < 0
	})
}

// project returns the value at a path that may leave out list items, as servers' messages do: then it holds every item's.
func project(v any, path object.Path) any {
	if o, ok := v.(object.Object); ok {
		v = map[string]any(o)
	}
	if len(path) == 0 {
		return v
	}
	switch v := v.(type) {
	case map[string]any:
		return project(v[path[0]], path[1:])
	case []any:
		if i := object.FindItem(v, path[0]); i >= 0 {
			return project(v[i], path[1:])
		}
		var each []any
		for _, item := range v {
			if value := project(item, path); value != nil {
				each = append(each, value)
			}
		}
		if each != nil {
			return each
		}
	}
	return nil
}

// traceLoss finds the release from which the applier no longer kept the object.
func (s *subject) traceLoss(r *result, seen routeEvent) trace {
	role := func(i int) int {
		if manifests := s.manifests(s.plan.Operations[i]); len(manifests) > 0 {
			return int(manifests[0].Role)
		}
		return -1
	}
	tr := trace{has: make([]bool, len(s.installed))}
	kept := role(s.plan.index[seen.from.op])
	for i := range tr.has {
		tr.has[i] = role(i) == kept && s.installed[i] != nil
	}
	tr.changedAt = s.plan.index[seen.at]
	for tr.changedAt > 1 && !tr.has[tr.changedAt-1] {
		tr.changedAt--
	}
	r.Key = r.KeyWith(strconv.Itoa(s.earlierChanges(r, tr)))
	return tr
}

// locateLoss points a loss at the release that dropped the object, or at a manifest that is still shipped:
// a hook that replaces it, or a template that an upgrade does not render.
func (s *subject) locateLoss(r *result, tr trace) {
	r.Timeline = s.timeline(tr.has, func(object.Object) bool { return true })
	at := s.plan.Operations[tr.changedAt]
	if tr.has[tr.changedAt] {
		r.Cause.LastSet, _ = s.locate(at, nil)
		return
	}
	r.Cause.DroppedIn = at.Name
	r.Cause.LastSet, _ = s.locate(s.plan.Operations[tr.changedAt-1], nil)
	r.Cause.Changed, _ = s.locate(at, nil)
}

// locateRefusal points a refusal at the lines that brought it about.
func (s *subject) locateRefusal(r *result, seen routeEvent, tr trace) {
	fields := refusedFields(seen.refusal)
	r.Timeline = s.timeline(tr.has, func(o object.Object) bool { return project(o, fields[0]) != nil })
	at, path := seen.at, fields[0]
	if tr.changedAt > 0 {
		at = s.plan.Operations[tr.changedAt]
		changes := changesUnder(fields, s.installed[s.shippedBefore(tr.changedAt)], s.installed[tr.changedAt])
		path = s.changedPath(at, path, changes)
		if !r.Redacted {
			r.Details = changes
		}
	}
	line, exact := s.locate(at, path)
	if !exact && tr.changedAt > 0 {
		line = s.exposingLine(tr.changedAt, path)
	}
	r.Cause.LastSet, r.Cause.Changed = line, line
	if line == nil {
		return
	}
	if at == s.plan.target {
		r.Location = &line.Position
	} else if nearest, _ := s.locate(s.plan.target, path); nearest != nil {
		r.Location = &nearest.Position
	}
}

// changesUnder lists what differs between two releases' objects within the fields.
func changesUnder(fields []object.Path, before, after object.Object) []finding.Detail {
	var changes []finding.Detail
	for _, d := range object.Diff(before.Content(), after.Content(), schema.ShapeOf(after, nil)) {
		if slices.ContainsFunc(fields, func(field object.Path) bool { return overlaps(d.Path, field) }) && len(changes) < finding.MaxDetails {
			if inner := details(d.Path, d.Left, d.Right); inner != nil && !after.ID().IsCRD() {
				changes = append(changes, inner...)
			} else if !after.ID().IsCRD() || d.Path.Last() != "versions" {
				changes = append(changes, finding.Detail{Path: d.Path, Value: d.Left, FreshValue: d.Right})
			}
		}
	}
	return changes
}

// overlaps reports whether one path leads into the other, whatever list items they name.
func overlaps(a, b object.Path) bool {
	a, b = slices.DeleteFunc(slices.Clone(a), object.IsItem), slices.DeleteFunc(slices.Clone(b), object.IsItem)
	return a.HasPrefix(b...) || b.HasPrefix(a...)
}

// changedPath prefers a change that the release's manifest has a line for.
func (s *subject) changedPath(at *scenario.Operation, fallback object.Path, changes []finding.Detail) object.Path {
	for _, change := range changes {
		if slices.ContainsFunc(s.manifests(at), func(m history.Manifest) bool { return m.Object.HasSpelling(change.Path) }) {
			return change.Path
		}
	}
	if len(changes) > 0 {
		return changes[0].Path
	}
	return fallback
}

func (s *subject) concludeTemplateFailure(r *result, refusal *apiserver.Refusal) {
	explanation := generalExplanation(applier.Case{Finding: &r.Finding, Refusal: refusal})
	r.BornIn, r.Via, r.Fix, r.Severity = s.plan.names(r.births, s.plan.Births), r.via.Names(), explanation.Fix, finding.High
	r.Cause = finding.Cause{Summary: explanation.Why + detours(r.via), Why: explanation.Why}
}
