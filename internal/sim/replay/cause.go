package replay

import (
	"slices"
	"strconv"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/applier"
	"github.com/vestige-k8s/vestige/internal/sim/applier/explain"
	"github.com/vestige-k8s/vestige/internal/sim/scenario"
)

// trace follows a finding through the fresh install of each release. Indexes are into the plan's releases.
type trace struct {
	// has marks the releases whose fresh install has the finding's value.
	has []bool
	// changedAt is the release where the difference began; 0 if no release's change explains it.
	changedAt int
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
	var tr trace
	if r.Type == finding.MissingField || r.Type == finding.MissingObject {
		tr = s.traceLack(r)
	} else {
		tr = s.traceResidue(r)
	}
	identity := []string{strconv.Itoa(s.earlierChanges(r, tr))}
	if r.Type != finding.MissingField {
		identity = append(identity, finding.Text(r.Value))
	}
	r.Key = r.KeyWith(identity...)
	r.Timeline = s.timeline(tr.has, func(o object.Object) bool { return o.HasSpelling(r.Path) })
	s.conclude(r, tr.changedAt, applier.Case{Defaulted: r.Cause.Defaulted})
}

// earlierChanges counts the earlier times that the history made the same change. Unlike
// a release's name, that survives tagging the working tree and adding releases.
func (s *subject) earlierChanges(r *result, tr trace) int {
	count := 0
	for i := 1; i < tr.changedAt; i++ {
		if tr.has[i-1] == tr.has[tr.changedAt-1] && tr.has[i] != tr.has[i-1] {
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

// traceResidue follows something that the upgraded cluster has back to the last release that gave it.
func (s *subject) traceResidue(r *result) trace {
	via := s.plan.inVersionOrder(r.via)
	onRoute := func(has []bool) int {
		for _, at := range slices.Backward(via[:len(via)-1]) {
			if i := s.plan.index[at]; has[i] {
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
		has = s.mark(func(o object.Object) bool { return o.HasSpelling(r.Path) })
		last = onRoute(has)
	}
	if last < 0 {
		return s.traceUpgradeOnly(r, has)
	}
	changedAt := last + 1
	for changedAt < len(has)-1 && has[changedAt] {
		changedAt++
	}
	setter, changer := s.plan.Operations[changedAt-1], s.plan.Operations[changedAt]
	if r.Type != finding.StaleValue {
		r.Cause.DroppedIn = changer.Name
	}
	if line, exact := s.locate(setter, r.Path); exact {
		r.Cause.LastSet = line
		r.Cause.Changed, _ = s.locate(changer, r.Path)
	} else if !explain.IsToolLabel(r.Path) {
		r.Cause.Defaulted, r.Cause.Changed = true, s.exposingLine(changedAt, r.Path)
		r.Cause.LastSet = r.Cause.Changed
	}
	return trace{has, changedAt}
}

// traceUpgradeOnly covers what no fresh install has: an upgrade hook, or the product of a merge.
func (s *subject) traceUpgradeOnly(r *result, has []bool) trace {
	for _, at := range slices.Backward(r.via) {
		if line, exact := s.locate(at, r.Path); exact {
			r.Cause.LastSet = line
			break
		}
	}
	if r.Type != finding.StaleValue {
		return trace{has: has}
	}
	// The merged value parts from the fresh one where the fresh one last changed.
	if changedAt := s.lastChange(len(has)-1, func(a, b object.Object) bool { return !object.Equal(project(a, r.Path), project(b, r.Path)) }); changedAt > 0 {
		r.Cause.Changed, _ = s.locate(s.plan.Operations[changedAt], r.Path)
		r.Cause.LastSet, _ = s.locate(s.plan.Operations[s.shippedBefore(changedAt)], r.Path)
	}
	return trace{has: has}
}

// traceLack follows something that only the fresh install has back to the release that brought it.
func (s *subject) traceLack(r *result) trace {
	has := s.mark(func(o object.Object) bool { return o.Has(r.Path) })
	changedAt := len(has) - 1
	for changedAt > 0 && has[changedAt-1] {
		changedAt--
	}
	line, exact := s.locate(s.plan.target, r.Path)
	r.Cause.LastSet, r.Cause.Defaulted = line, !exact
	switch {
	case changedAt > 0 && exact:
		r.Cause.Changed, _ = s.locate(s.plan.Operations[changedAt], r.Path)
	case changedAt > 0:
		r.Cause.Changed = s.exposingLine(changedAt, r.Path)
		r.Cause.LastSet = r.Cause.Changed
	}
	return trace{has, changedAt}
}

// locate finds a field in a release's last manifest that holds it, or else the nearest line; nil if the release lacks the object.
func (s *subject) locate(at *scenario.Operation, path object.Path) (line *finding.Source, exact bool) {
	for _, m := range slices.Backward(s.manifests(at)) {
		for _, spelling := range object.Spellings(s.id, path) {
			if m.Object.Has(spelling) {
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
		if manifests := s.manifests(s.plan.Operations[i]); len(manifests) > 0 {
			return manifests
		}
	}
	return nil
}
