package replay

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/vestige-k8s/vestige/internal/applier"
	"github.com/vestige-k8s/vestige/internal/finding"
	"github.com/vestige-k8s/vestige/internal/history"
	"github.com/vestige-k8s/vestige/internal/object"
)

// story is a finding told in fresh installs. Indexes are into the plan's releases.
type story struct {
	// has marks the releases whose fresh install has the finding's value.
	has []bool
	// turn is the release where the difference began; 0 if no release's change explains it.
	turn int
}

// explainDifference fills in everything about a difference from the fresh install.
func (s *subject) explainDifference(r *result) {
	r.Value, r.FreshValue = r.value, r.freshValue
	if r.Type == finding.MissingField {
		r.Value = r.freshValue
	}
	if object.IsSecretValue(s.id, r.Path) {
		r.Value, r.FreshValue, r.Redacted = nil, nil, true
	} else if r.Type == finding.StaleValue {
		r.Details = details(r.Path, r.value, r.freshValue)
	}
	var st story
	if r.Type == finding.MissingField || r.Type == finding.MissingObject {
		st = s.storyOfLack(r)
	} else {
		st = s.storyOfResidue(r)
	}
	identity := []string{strconv.Itoa(s.episode(r, st))}
	if r.Type != finding.MissingField {
		identity = append(identity, finding.Text(r.Value))
	}
	r.Key = findingKey(&r.Finding, identity...)
	r.Timeline = s.timeline(st.has, func(o object.Object) bool { return holds(o, r.Path) })
	s.conclude(r, st.turn, applier.Case{Defaulted: r.Cause.Defaulted})
}

func findingKey(f *finding.Finding, identity ...string) string {
	return finding.NewKey(slices.Concat([]string{string(f.Type), f.Group, f.Kind, f.Namespace, f.Name}, f.Path, identity)...)
}

// episode counts the earlier times that the history took the same turn. Unlike
// a release's name, that survives tagging the working tree and adding releases.
func (s *subject) episode(r *result, st story) int {
	count := 0
	for i := 1; i < st.turn; i++ {
		if st.has[i-1] == st.has[st.turn-1] && st.has[i] != st.has[i-1] {
			count++
		} else if r.Redacted && r.Type != finding.MissingField {
			// With no value in the key, only the count tells two old values apart.
			before, had := s.installed[i-1].At(r.Path)
			if after, _ := s.installed[i].At(r.Path); had && !object.Equal(before, after) {
				count++
			}
		}
	}
	return count
}

func (s *subject) mark(test func(object.Object) bool) []bool {
	marks := make([]bool, len(s.installed))
	for i, o := range s.installed {
		marks[i] = o != nil && test(o)
	}
	return marks
}

func (s *subject) indexOf(at *stage) int {
	i, _ := slices.BinarySearchFunc(s.plan.stages, at, byIndex)
	return i
}

// storyOfResidue follows something that the upgraded cluster has back to the last release that gave it.
func (s *subject) storyOfResidue(r *result) story {
	onRoute := func(has []bool) int {
		for _, at := range slices.Backward(r.via[:len(r.via)-1]) {
			if i := s.indexOf(at); has[i] {
				return i
			}
		}
		return -1
	}
	has := s.mark(func(o object.Object) bool {
		v, _ := o.At(r.Path)
		return r.Type == finding.Orphan || object.Equal(v, r.value)
	})
	last := onRoute(has)
	if last < 0 && r.Type == finding.LeftoverField {
		// A merge can make a value that no one release held.
		has = s.mark(func(o object.Object) bool { return holds(o, r.Path) })
		last = onRoute(has)
	}
	if last < 0 {
		return s.storyOfUpgradeOnly(r, has)
	}
	turn := last + 1
	for turn < len(has)-1 && has[turn] {
		turn++
	}
	setter, changer := s.plan.stages[turn-1], s.plan.stages[turn]
	if r.Type != finding.StaleValue {
		r.Cause.DroppedIn = changer.Name
	}
	if line, exact := s.locate(setter, r.Path); exact {
		r.Cause.LastSet = line
		r.Cause.Changed, _ = s.locate(changer, r.Path)
	} else {
		r.Cause.Defaulted, r.Cause.Changed = true, s.exposingLine(turn, r.Path)
		r.Cause.LastSet = r.Cause.Changed
	}
	return story{has, turn}
}

// storyOfUpgradeOnly covers what no fresh install has: an upgrade hook, or the product of a merge.
func (s *subject) storyOfUpgradeOnly(r *result, has []bool) story {
	for _, at := range slices.Backward(r.via) {
		if line, exact := s.locate(at, r.Path); exact {
			r.Cause.LastSet = line
			break
		}
	}
	if r.Type != finding.StaleValue {
		return story{has: has}
	}
	// The merged value parts from the fresh one where the fresh one last changed.
	if turn := s.lastChange(len(has)-1, func(a, b object.Object) bool { return !object.Equal(project(a, r.Path), project(b, r.Path)) }); turn > 0 {
		r.Cause.Changed, _ = s.locate(s.plan.stages[turn], r.Path)
		r.Cause.LastSet, _ = s.locate(s.plan.stages[s.shippedBefore(turn)], r.Path)
	}
	return story{has: has}
}

// storyOfLack follows something that only the fresh install has back to the release that brought it.
func (s *subject) storyOfLack(r *result) story {
	has := s.mark(func(o object.Object) bool {
		_, ok := o.At(r.Path)
		return ok
	})
	turn := len(has) - 1
	for turn > 0 && has[turn-1] {
		turn--
	}
	line, exact := s.locate(s.plan.target, r.Path)
	r.Cause.LastSet, r.Cause.Defaulted = line, !exact
	switch {
	case turn > 0 && exact:
		r.Cause.Changed, _ = s.locate(s.plan.stages[turn], r.Path)
	case turn > 0:
		r.Cause.Changed = s.exposingLine(turn, r.Path)
		r.Cause.LastSet = r.Cause.Changed
	}
	return story{has, turn}
}

// locate finds a field in a release's last manifest that holds it, or else the nearest line; nil if the release lacks the object.
func (s *subject) locate(at *stage, path object.Path) (line *finding.Source, exact bool) {
	for _, m := range slices.Backward(s.manifests(at)) {
		for _, spelling := range spellings(s.id, path) {
			if _, ok := m.Object.At(spelling); ok {
				position, _ := m.Locate(spelling)
				return &finding.Source{Release: at.Name, Position: position}, true
			}
		}
	}
	if manifests := s.manifests(at); len(manifests) > 0 {
		position, _ := manifests[len(manifests)-1].Locate(path)
		return &finding.Source{Release: at.Name, Position: position}, false
	}
	return nil, false
}

// shippedBefore returns the last release before i whose fresh install has the object, or -1.
func (s *subject) shippedBefore(i int) int {
	for i > 0 && s.installed[i-1] == nil {
		i--
	}
	return i - 1
}

// lastChange returns the newest release up to i that differs from the one that shipped the object before it, or 0.
func (s *subject) lastChange(i int, differ func(before, after object.Object) bool) int {
	for ; i > 0; i-- {
		if before := s.shippedBefore(i); before >= 0 && s.installed[i] != nil && differ(s.installed[before], s.installed[i]) {
			return i
		}
	}
	return 0
}

// lastManifests returns the object's newest manifests up to release i.
func (s *subject) lastManifests(i int) []history.Manifest {
	for ; i >= 0; i-- {
		if manifests := s.manifests(s.plan.stages[i]); len(manifests) > 0 {
			return manifests
		}
	}
	return nil
}

// conclude asks the applier for its account, and words the cause.
func (s *subject) conclude(r *result, turn int, c applier.Case) {
	r.BornIn, r.Via, r.Cause.HandOvers = r.births.names(s.plan), r.via.names(), s.handOvers(r.via)
	if line, _ := s.locate(s.plan.target, r.Path); line != nil && r.Location == nil {
		r.Location = &line.Position
	}
	now, earlier := s.plan.target, r.via[0]
	if r.At != "" {
		now = r.via[slices.Index(r.Via, r.At)]
	}
	if turn > 0 {
		earlier = s.plan.stages[turn-1]
	}
	c.Finding, c.Upgraded, c.Fresh, c.CRD = &r.Finding, r.upgraded, r.fresh, s.shippedCRD(now, s.id)
	c.Manifests, c.Earlier = s.lastManifests(s.indexOf(now)), s.manifests(earlier)
	c.EarlierApplier = earlier.owner(c.Earlier).Traits().Name
	owner := now.owner(c.Manifests)
	r.Cause.Applier = owner.Traits().Name
	account := owner.Explain(c)
	if account.Why == "" || account.Fix.Summary == "" {
		general := generalAccount(c)
		account.Why = cmp.Or(account.Why, general.Why)
		if account.Fix.Summary == "" {
			account.Fix = general.Fix
		}
	}
	if edit := account.Fix.Edit; edit != nil && edit.Value != nil && object.IsSecretValue(s.id, edit.Path) {
		account.Fix.Edit = nil
	}
	r.Cause.Why, r.Fix, r.byDesign = account.Why, account.Fix, account.ByDesign
	r.Cause.Summary = summarize(&r.Finding)
	r.Uncertain = r.Type == finding.Orphan && s.plan.target.Format == history.Payload
	r.Severity = severity(r)
}

func (s *subject) handOvers(via route) []finding.HandOver {
	var handOvers []finding.HandOver
	previous := ""
	for _, at := range via {
		manifests := s.manifests(at)
		if len(manifests) == 0 {
			continue
		}
		name := at.owner(manifests).Traits().Name
		if previous != "" && name != previous {
			handOvers = append(handOvers, finding.HandOver{Release: at.Name, From: previous, To: name})
		}
		previous = name
	}
	return handOvers
}

func (s *subject) timeline(has []bool, hasField func(object.Object) bool) []finding.Span {
	var spans []finding.Span
	for i, at := range s.plan.stages {
		span := finding.Span{From: at.Name, To: at.Name, Applier: at.owner(s.manifests(at)).Traits().Name}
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
