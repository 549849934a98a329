package replay

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/vestige-k8s/vestige/internal/check/severity"
	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/applier"
	"github.com/vestige-k8s/vestige/internal/sim/scenario"
)

// conclude asks the applier for its explanation, and words the cause.
func (s *subject) conclude(r *result, changedAt int, c applier.Case) {
	r.BornIn, r.Via, r.Cause.HandOvers = s.plan.names(r.births, s.plan.Births), r.via.Names(), s.handOvers(r.via)
	if line, _ := s.locate(s.plan.target, r.Path); line != nil && r.Location == nil {
		r.Location = &line.Position
	}
	now, earlier := cmp.Or(r.at, s.plan.target), r.via[0]
	if changedAt > 0 {
		earlier = s.plan.Operations[changedAt-1]
	}
	c.Finding, c.Upgraded, c.Fresh, c.CRD = &r.Finding, r.upgraded, r.fresh, s.engine.shippedCRD(now, s.id)
	if crd, _ := s.engine.scopes.CRD(s.id); history.Last(s.engine.Shipped(now)[crd]).Role == history.ChartCRD {
		c.BirthCRD = s.engine.shippedCRD(r.via[0], s.id)
	}
	c.Manifests, c.Earlier = s.lastManifests(s.plan.index[now]), s.manifests(earlier)
	c.EarlierApplier = earlier.Owner(c.Earlier).Traits().Name
	c.AfterFailure = slices.ContainsFunc(r.via, func(op *scenario.Operation) bool { return op.Failed })
	if i := slices.Index(r.via, r.at); i > 0 {
		c.Renamed = r.via[i-1].ChartName != r.at.ChartName
	}
	if r.Type == finding.Orphan {
		c.Unselected = s.unselectedDelete()
	}
	owner := now.Owner(c.Manifests)
	r.Cause.Applier = owner.Traits().Name
	explanation := explanationOf(owner, c)
	if edit := explanation.Fix.Edit; edit != nil && edit.Value != nil && object.IsSecretValue(s.id, edit.Path) {
		explanation.Fix.Edit = nil
	}
	r.Cause.Why, r.Fix = explanation.Why, explanation.Fix
	r.Cause.Summary = summarize(&r.Finding) + detours(r.via)
	r.Uncertain = explanation.Uncertain || r.Type == finding.Orphan && (s.plan.target.Format == history.Payload || s.plan.target.Operator != nil)
	r.Severity = severity.Of(severity.Difference{Finding: &r.Finding, Kept: r.value, Wanted: r.freshValue, Object: r.upgraded, ByDesign: explanation.ByDesign})
}

func (s *subject) handOvers(via scenario.Route) []finding.HandOver {
	var handOvers []finding.HandOver
	previous := ""
	for _, at := range via {
		manifests := s.manifests(at)
		if len(manifests) == 0 {
			continue
		}
		name := at.Owner(manifests).Traits().Name
		if previous != "" && name != previous {
			handOvers = append(handOvers, finding.HandOver{Release: at.Name, From: previous, To: name})
		}
		previous = name
	}
	return handOvers
}

func (s *subject) timeline(has []bool, hasField func(object.Object) bool) []finding.Span {
	var spans []finding.Span
	for i, at := range s.plan.Operations {
		span := finding.Span{From: at.Name, To: at.Name, Applier: at.Owner(s.manifests(at)).Traits().Name}
		switch o := s.installed[i]; {
		case o == nil:
			span.State, span.Applier = finding.SpanNotShipped, ""
		case has[i]:
			span.State = finding.SpanSet
		case hasField(o):
			span.State = finding.SpanOther
		default:
			span.State = finding.SpanUnset
		}
		if n := len(spans); n > 0 && spans[n-1].State == span.State && spans[n-1].Applier == span.Applier {
			spans[n-1].To = at.Name
		} else {
			spans = append(spans, span)
		}
	}
	return spans
}

// detours names the failures and rollbacks that a route needs, in sentences that each begin with a space.
func detours(via scenario.Route) (text string) {
	for _, op := range via {
		switch {
		case op.Failed:
			text += fmt.Sprintf(" It follows an attempt at %s that failed after its writes.", op.Name)
		case op.Verb == applier.Rollback:
			text += fmt.Sprintf(" It comes with the rollback to %s.", op.Name)
		}
	}
	return text
}

// summarize tells the cause in a few sentences.
func summarize(f *finding.Finding) string {
	c := f.Cause
	where := func(line *finding.Source) string { return fmt.Sprintf("%s (%s)", line.Release, line.Position) }
	var sentences []string
	say := func(format string, args ...any) { sentences = append(sentences, fmt.Sprintf(format, args...)) }
	lacks := f.Type == finding.MissingField || f.Type == finding.MissingObject
	switch {
	case c.LastSet == nil:
	case c.Defaulted && c.Changed != nil:
		say("No manifest sets it: the server's default stopped matching with a change in %s.", where(c.Changed))
	case f.Type == finding.UpgradeBlocked:
		say("Brought about by %s.", where(c.LastSet))
	case lacks && c.Changed != nil:
		say("Added in %s.", where(c.Changed))
	case c.DroppedIn != "" && len(f.Path) == 0:
		say("Last shipped in %s and dropped in %s.", where(c.LastSet), c.DroppedIn)
	case c.DroppedIn != "":
		say("Last set in %s and dropped in %s.", where(c.LastSet), c.DroppedIn)
	case c.Changed != nil:
		say("Last set to this value in %s and changed in %s.", where(c.LastSet), where(c.Changed))
	default:
		say("Set in %s.", where(c.LastSet))
	}
	for _, h := range c.HandOvers {
		say("The object passed from %s to %s in %s.", h.From, h.To, h.Release)
	}
	return strings.Join(append(sentences, c.Why), " ")
}
