package explore

import (
	"cmp"
	"slices"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/scenario"
)

const installBlocked finding.Type = "install-blocked"

// trialFinding is a finding of a replay, and the trial that gave it.
type trialFinding struct {
	finding.Finding
	trial *trial
}

func (t *trial) ships(id object.ID) bool {
	bare := id
	bare.Namespace = ""
	return slices.ContainsFunc([]object.Set{t.before().objects, t.after().objects}, func(objects object.Set) bool { return objects[id] != nil || objects[bare] != nil })
}

func (s trialFinding) file() string {
	if line := cmp.Or(s.Cause.LastSet, s.Cause.Changed); line != nil {
		return line.File
	}
	return ""
}

// covers reports whether two findings are of one fault, and the other is no worse. IDs
// cannot tell: they hold names and values, which differ from one configuration to the next.
func (s trialFinding) covers(other trialFinding) bool {
	fields := func(path object.Path) object.Path { return slices.DeleteFunc(slices.Clone(path), object.IsItem) }
	if s.Type != other.Type || s.Kind != other.Kind || !slices.Equal(fields(s.Path), fields(other.Path)) || !s.Severity.AtLeast(other.Severity) {
		return false
	}
	return s.ID == other.ID || s.file() == other.file() && !s.trial.ships(other.ID) && !other.trial.ships(s.ID)
}

func findingsOf(t *trial, report func() (*finding.Report, error)) (all []trialFinding) {
	if r, err := report(); err == nil {
		for _, f := range r.Findings {
			all = append(all, trialFinding{f, t})
		}
	}
	return all
}

func covered(s trialFinding, among []trialFinding) bool {
	return slices.ContainsFunc(among, func(known trialFinding) bool { return known.covers(s) })
}

// installs reports whether a server takes the old release in a trial, as far as it does by default.
func (e *explorer) installs(t *trial) bool {
	if _, err := t.again(); err != nil {
		return false
	}
	return !slices.ContainsFunc(findingsOf(t, t.again), func(s trialFinding) bool {
		return s.Type == installBlocked && !covered(s, findingsOf(e.base(), e.base().again))
	})
}

// news returns the findings of a trial that the default configuration lacks.
func (e *explorer) news(c candidate) []trialFinding {
	base := e.base()
	if c.before().err != nil || c.after().err != nil || same(c.before(), base.before()) && same(c.after(), base.after()) {
		return nil
	}
	fresh := slices.DeleteFunc(findingsOf(c.trial, c.hop), func(s trialFinding) bool {
		return s.Severity == finding.Info || c.marked && !holdsForAnyValue(s.Type) || covered(s, findingsOf(base, base.hop))
	})
	if len(fresh) == 0 || !e.installs(c.trial) {
		return nil
	}
	// A marker that upsets the old release by itself is not what users have.
	return slices.DeleteFunc(fresh, func(s trialFinding) bool { return c.marked && covered(s, findingsOf(c.trial, c.again)) })
}

// holdsForAnyValue reports whether findings of a type follow from where a value goes, and not from what it says.
func holdsForAnyValue(t finding.Type) bool {
	return slices.Contains([]finding.Type{finding.UpgradeBlocked, finding.DataLoss, "data-stranded", "data-unreadable", "identity-lost", "traffic-dropped"}, t)
}

// breaks reports what the replays found, each with the least values that show it. It adds the objects that they refer to.
func (e *explorer) breaks(outcomes []*outcome, objects map[string]object.Object) (found []Found) {
	type seen struct {
		trialFinding
		candidate candidate
		outcome   *outcome
	}
	var all []seen
	for _, o := range outcomes {
		for _, c := range o.replayed {
			for _, s := range e.news(c) {
				all = append(all, seen{s, c, o})
			}
			found = append(found, e.malformed(c)...)
		}
	}
	slices.SortStableFunc(all, func(a, b seen) int {
		return cmp.Or(a.Severity.Rank()-b.Severity.Rank(), len(a.trial.settings)-len(b.trial.settings))
	})
	var known []trialFinding
	for _, s := range all {
		if covered(s.trialFinding, known) {
			continue
		}
		least := e.leastOf(s.trialFinding, s.candidate.marked)
		if s.outcome.invented && same(least.trial.before(), e.base().before()) {
			continue
		}
		f := e.breakFinding(least, objects)
		for _, other := range all {
			if least.covers(other.trialFinding) || s.covers(other.trialFinding) {
				f.ValuesFiles = append(f.ValuesFiles, other.outcome.files()...)
			}
		}
		f.ValuesFiles = slices.Compact(slices.Sorted(slices.Values(f.ValuesFiles)))
		known, found = append(known, s.trialFinding, least), append(found, f)
	}
	return found
}

// malformed reports an object that the target renders and no server can decode, which ends a replay.
func (e *explorer) malformed(c candidate) []Found {
	fails := func(t *trial) bool {
		if t.before().err != nil || t.after().err != nil || same(t.after(), e.base().after()) {
			return false
		}
		_, err := t.hop()
		return err != nil && e.installs(t)
	}
	if c.marked || !fails(c.trial) {
		return nil
	}
	t := e.narrow(c.trial, fails)
	_, err := t.hop()
	return []Found{e.refusal(t, err, t.settings)}
}

func (e *explorer) leastOf(s trialFinding, marked bool) trialFinding {
	least := s
	e.narrow(s.trial, func(t *trial) bool {
		if len(t.settings) == 0 || e.spare == 0 {
			return false
		}
		e.spare--
		others := e.news(candidate{t, marked})
		i := slices.IndexFunc(others, func(other trialFinding) bool { return other.covers(s) })
		if i >= 0 {
			least = others[i]
		}
		return i >= 0
	})
	return least
}

func (e *explorer) breakFinding(s trialFinding, objects map[string]object.Object) Found {
	t := s.trial
	f := Found{Finding: s.Finding, Scenario: e.hopOf(t)}
	f.Values, f.ReleaseName = t.over(nil), t.releaseName
	report, _ := t.hop()
	for _, key := range [...]string{f.Upgraded, f.Fresh} {
		if key != "" {
			objects[key] = report.Objects[key]
		}
	}
	if f.Type == finding.UpgradeBlocked && f.ID == history.ReleaseID(f.Scenario.Namespace, f.Scenario.Name) {
		f.Severity = e.announced(finding.Medium)
	}
	if e.predates(s) {
		f.Suppressed = &finding.Suppression{By: finding.AlreadyReleased, Reason: "already in " + e.from.Name}
	} else if !f.FromHopRule() {
		f.Key = e.idInHistory(s)
	}
	return f
}

// predates reports whether the old release has the fault too: in an upgrade to itself or, for a gate, in the hop that led to it.
func (e *explorer) predates(s trialFinding) bool {
	if newOnly := e.options.Scenario.NewOnly; newOnly != nil && !*newOnly {
		return false
	}
	if covered(s, findingsOf(s.trial, s.trial.again)) {
		return true
	}
	released := e.scenario.Routes.Released
	if released == nil || released.Operations.Last() != e.from || released.BeforeTarget() == nil || !s.FromHopRule() {
		return false
	}
	earlier := findingsOf(s.trial, func() (*finding.Report, error) { return e.replay(s.trial, released.BeforeTarget(), e.from) })
	return slices.ContainsFunc(earlier, func(old trialFinding) bool { return old.Key == s.Key })
}

// idInHistory returns the ID that a replay of all releases with these values gives, which counts earlier changes of the same field.
func (e *explorer) idInHistory(s trialFinding) string {
	t := s.trial
	operations := e.scenario.Routes.Operations
	earlier := slices.Clone(operations[:slices.Index(operations, e.from)])
	if t.whole == nil && len(earlier) > 0 && len(earlier) <= e.earlier {
		e.earlier -= len(earlier)
		t.whole = findingsOf(t, func() (*finding.Report, error) { return e.replayAfter(t, earlier) })
	}
	i := slices.IndexFunc(t.whole, func(other trialFinding) bool {
		return other.Type == s.Type && other.ID == s.ID && slices.Equal(other.Path, s.Path) && other.At == s.At
	})
	if i < 0 {
		return s.Key
	}
	return t.whole[i].Key
}

// replayAfter replays the hop in a history that has earlier releases too, of those that render.
func (e *explorer) replayAfter(t *trial, earlier scenario.Route) (*finding.Report, error) {
	s, err := e.scenarioOf(t, append(earlier, e.from, e.to)...)
	if err != nil {
		return nil, err
	}
	each(e.ctx, s.Operations, func(op *scenario.Operation) { _, _ = op.Render(s.Env(op)) })
	s.Operations = slices.DeleteFunc(s.Operations, func(op *scenario.Operation) bool {
		_, err := op.Render(s.Env(op))
		return err != nil
	})
	s.Routes = scenario.Along(s.Operations)
	s.Routes.Births = s.Operations[len(s.Operations)-2:][:1]
	return e.report(s)
}
