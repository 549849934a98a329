package explore

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/scenario"
)

// CheckValues says what one hop does to the values that its operations have: upgrade-blocked if the new chart refuses
// them, else value-ignored for each that it stops reading. It explores nothing, and finds nothing unless both releases are charts.
// Of the scenario it needs only the name, the namespace and the API versions.
func CheckValues(ctx context.Context, s *scenario.Scenario, from, to *scenario.Operation) ([]Found, error) {
	e := newExplorer(ctx, s, from, to, Options{})
	if e == nil {
		return nil, nil
	}
	return e.checkGiven(), ctx.Err()
}

func (e *explorer) base() *trial { return e.trial(configuration{}) }

func (e *explorer) checkGiven() (found []Found) {
	switch err := e.base().after().err; {
	case e.base().before().err != nil, errors.Is(err, history.ErrNoDependency):
		return nil
	case err != nil:
		return []Found{e.refusesGiven(err)}
	}
	type check struct {
		setting
		ignored *ignoredKey
	}
	var checks []*check
	for _, leaf := range leavesOf(e.to.Values) {
		if has(e.from.Values, leaf.key) && e.changes.touches(leaf.key) {
			checks = append(checks, &check{setting: leaf})
		}
	}
	each(e.ctx, checks, func(c *check) { c.ignored = e.ignoresGiven(c.setting) })
	var keys []*ignoredKey
	for _, c := range checks {
		if c.ignored != nil {
			keys = append(keys, c.ignored)
		}
	}
	// One file may serve both releases, with a value under its old name and its new one.
	keys = slices.DeleteFunc(keys, func(k *ignoredKey) bool {
		if !slices.ContainsFunc(e.newKeys(k), e.isGiven) {
			return false
		}
		r := e.successor(k)
		return r != nil && e.isGiven(r.to)
	})
	for i, group := range e.groups(keys) {
		renamed := e.renamedTo(group, i)
		f := e.ignoredFinding(group, renamed)
		f.Values, f.Message = nil, "your values set it, and "+f.Message
		if renamed != nil {
			f.Fix.Summary = fmt.Sprintf("In your values, move %s to %s. For the chart's authors: %s", renamed.from, renamed.to, f.Fix.Summary)
		} else {
			f.Fix.Summary = "Look in the chart's upgrade notes for what replaces it, and change your values. For the chart's authors: " + f.Fix.Summary
		}
		found = append(found, f)
	}
	return found
}

func (e *explorer) isGiven(key object.Path) bool { return has(e.to.Values, key) }

// ignoresGiven tries the user's key with no value and with another, since theirs may be one release's default.
func (e *explorer) ignoresGiven(given setting) *ignoredKey {
	base := e.base()
	absent, changed := setting{given.key, unset{}}, setting{given.key, markers(given.value)[0]}
	if choices := e.changes.before.Schema(given.key).List("enum"); len(choices) > 1 {
		changed.value = choices[(slices.IndexFunc(choices, func(v any) bool { return object.Equal(v, given.value) })+1)%len(choices)]
	}
	without, other := e.trial(configuration{}.with(absent)), e.trial(configuration{}.with(changed))
	k := &ignoredKey{setting: changed, with: other, without: base}
	_, isToggle := given.value.(bool)
	switch {
	case !same(base.after(), without.after()):
		if other.before().err != nil || other.after().err != nil || same(base.before(), other.before()) || shapeOf(valueAt(e.from.Values, given.key)) != shapeOf(given.value) {
			return nil
		}
		k.reshaped = e.misreads(k)
		if k.reshaped != nil {
			return k
		}
	// A guard that tests for truth lets false through.
	case !same(base.after(), other.after()) && (!isToggle || other.after().err == nil):
	case other.before().err == nil && !same(base.before(), other.before()):
		return k
	case !same(base.before(), without.before()):
		return &ignoredKey{setting: given, with: base, without: without}
	}
	return nil
}

// refusesGiven names the user's keys that the fault needs, and none of their values.
func (e *explorer) refusesGiven(err error) Found {
	why, all := faultOf(err), leavesOf(e.to.Values)
	needed := least(all, func(settings []setting) bool {
		other := render(e.scenario, e.to, configuration{settings: settings}.over(history.Values{}), "").err
		return e.ctx.Err() == nil && other != nil && faultOf(other).Position == why.Position && faultOf(other).id(all) == why.id(all)
	})
	f := e.refusal(e.base(), err, needed)
	f.Key, f.Severity = why.id(all), finding.High
	f.Fix.Summary = fmt.Sprintf("Change your values as the error asks. To replay that, put the changes in a file and pass --values %s=FILE.", e.to.Name)
	return f
}
