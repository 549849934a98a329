package explore

import (
	"errors"
	"slices"

	"github.com/vestige-k8s/vestige/internal/core/history"
)

// outcome is what a probe has turned up.
type outcome struct {
	probe
	// replayed are the trials that render on both sides, and refused those that only the old release takes.
	replayed, refused []candidate
	ignored           *ignoredKey
}

// candidate is a trial that may show a finding.
type candidate struct {
	*trial
	// marked is set if it holds a value that was made up, and may be nonsense for its key.
	marked bool
}

func (e *explorer) try(o *outcome) {
	if o.key == nil {
		e.tryWhole(o)
	} else {
		e.tryKey(o)
	}
	for _, c := range o.replayed {
		e.news(c)
	}
}

// hadUsers reports whether the old release renders a trial. A dependency that cannot be had leaves that open, which the report says.
func (e *explorer) hadUsers(t *trial) bool {
	err := t.before().err
	if err == nil && errors.Is(t.after().err, history.ErrNoDependency) {
		err = t.after().err
	}
	if errors.Is(err, history.ErrNoDependency) {
		e.skip("values that turn on a missing dependency", err)
	}
	return err == nil
}

func (e *explorer) tryWhole(o *outcome) {
	t := e.trial(o.whole)
	if !e.hadUsers(t) || o.invented && same(t.before(), e.base().before()) {
		return
	}
	o.add(candidate{t, o.kind == together && !t.onlyToggles()})
}

func (o *outcome) add(c candidate) {
	if c.after().err != nil {
		o.refused = append(o.refused, c)
	} else {
		o.replayed = append(o.replayed, c)
	}
}

func (c configuration) onlyToggles() bool {
	return !slices.ContainsFunc(c.settings, func(s setting) bool { return s.value != true && s.value != false })
}

// tryKey looks for a context in which the old release reads the key, and then asks what the target makes of it.
func (e *explorer) tryKey(o *outcome) {
	contexts := e.contexts(e.changes.before, o.key)
	if e.changes.level(o.key) > named {
		contexts = contexts[:1]
	}
	for _, context := range contexts {
		if o.kind == Toggles && e.tryToggle(o, context) || o.kind == Keys && e.tryValues(o, context) {
			return
		}
	}
}

func (e *explorer) tryToggle(o *outcome, context configuration) (read bool) {
	on, _ := e.inForce(o.key)
	without, t := e.trial(context), e.trial(context.with(setting{o.key, on != true}))
	if !e.hadUsers(t) {
		return false
	}
	read = !same(without.before(), t.before())
	if read || !same(without.after(), t.after()) {
		o.add(candidate{t, !t.onlyToggles()})
	}
	if read {
		o.ignored = e.ignores(context, setting{o.key, on != true})
	}
	return read
}

func (e *explorer) tryValues(o *outcome, context configuration) (read bool) {
	without, standard := e.trial(context), valueAt(e.changes.before.Defaults, o.key)
	shows := func(value any) *trial {
		if t := e.trial(context.with(setting{o.key, value})); e.hadUsers(t) && !same(without.before(), t.before()) {
			return t
		}
		return nil
	}
	// The chart names these values itself, so each counts.
	ignored := true
	for _, value := range e.changes.before.choices(o.key) {
		if t := shows(value); t != nil {
			o.add(candidate{t, !context.onlyToggles()})
			if ignored {
				o.ignored = e.ignores(context, setting{o.key, value})
			}
			read, ignored = true, o.ignored != nil
		}
	}
	if read {
		return true
	}
	var refused *trial
	for _, value := range markers(standard) {
		switch t := shows(value); {
		case t == nil:
		case t.after().err == nil:
			if !landsAlike(without, t) {
				o.add(candidate{t, true})
			}
			o.ignored = e.ignores(context, setting{o.key, value})
			return true
		case refused == nil:
			// The target may only want another shape, which the old release took too.
			refused = t
		}
	}
	if refused == nil {
		return false
	}
	if stated := e.trial(context.with(setting{o.key, standard})); standard != nil && stated.before().err == nil && stated.after().err != nil && without.after().err == nil {
		o.add(candidate{stated, false})
	} else if !mayBeMarkersFault(refused.after().err, standard) {
		o.add(candidate{refused, true})
	}
	return true
}

// landsAlike reports whether both releases put a value in the same fields, and bring no object with it. The hop then leaves it alone.
func landsAlike(without, with *trial) bool {
	if without.before().err != nil || without.after().err != nil {
		return false
	}
	return slices.EqualFunc(effectOf(without.before(), with.before()), effectOf(without.after(), with.after()), func(a, b effect) bool {
		return a.field != "" && a.object == b.object && a.field == b.field && slices.Equal(a.lines, b.lines)
	})
}
