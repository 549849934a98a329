package fixmanifests

import (
	"context"
	"slices"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/object"
)

// checker lets edits in a batch at a time. A replay is dear, so a batch is
// split only if it does harm, until the edits to blame stand alone.
type checker struct {
	// replay replays the history with some edits; before is its report with none.
	replay func(context.Context, []*Edit) (*outcome, error)
	before *finding.Report
	// acceptedRules names those whose new consequences withhold no edit.
	acceptedRules []string
	accepted      []*Edit
	// state is the replay with the accepted edits.
	state *outcome
	// harmful holds how many edits were accepted when each harmful one was tried.
	harmful map[*Edit]int
}

// admitAll accepts what it can of the edits, and withholds the rest.
func (c *checker) admitAll(ctx context.Context, edits []*Edit) error {
	c.harmful = map[*Edit]int{}
	if err := c.admit(ctx, edits); err != nil {
		return err
	}
	// An edit may be harmless beside one that was accepted after it.
	for _, e := range edits {
		if tried, ok := c.harmful[e]; ok && tried < len(c.accepted) {
			if err := c.admit(ctx, []*Edit{e}); err != nil {
				return err
			}
		}
	}
	for _, e := range edits {
		if !slices.Contains(c.accepted, e) {
			e.Status, e.Reasons = Withheld, e.objections
		}
	}
	return nil
}

func (c *checker) admit(ctx context.Context, batch []*Edit) error {
	if len(batch) == 0 {
		return nil
	}
	trial := slices.Concat(c.accepted, batch)
	after, err := c.replay(ctx, trial)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	var harms []harm
	if err != nil {
		harms = []harm{{text: "the release would no longer replay: " + err.Error()}}
	} else {
		harms = slices.DeleteFunc(newHarms(c.state, after), func(h harm) bool { return slices.Contains(c.acceptedRules, h.rule) })
	}
	switch {
	case len(harms) > 0 && len(batch) == 1:
		c.harmful[batch[0]], batch[0].objections = len(c.accepted), harmTexts(harms)
		return nil
	case len(harms) > 0:
		first, second := split(batch, harms)
		if err := c.admit(ctx, first); err != nil {
			return err
		}
		return c.admit(ctx, second)
	}
	if useful := c.useful(batch, after.Report); len(useful) < len(batch) {
		return c.admit(ctx, useful)
	}
	c.accepted, c.state = trial, after
	return nil
}

// split puts the edits that are near no harm first, as they are likely to pass together.
func split(batch []*Edit, harms []harm) (first, second []*Edit) {
	sameObject := func(e *Edit, id object.ID) bool { return e.ID == id || e.ID == object.NamespaceID(id.Namespace) }
	sameNamespace := func(e *Edit, id object.ID) bool { return sameObject(e, id) || e.Namespace == id.Namespace }
	for _, near := range []func(*Edit, object.ID) bool{sameObject, sameNamespace} {
		first, second = nil, nil
		for _, e := range batch {
			if slices.ContainsFunc(harms, func(h harm) bool { return near(e, h.subject) }) {
				second = append(second, e)
			} else {
				first = append(first, e)
			}
		}
		if len(first) > 0 && len(second) > 0 {
			return first, second
		}
	}
	return batch[:len(batch)/2], batch[len(batch)/2:]
}

const useless = "a replay shows that the difference would stay"

// useful returns the edits that end one of their findings for some birth.
func (c *checker) useful(batch []*Edit, after *finding.Report) []*Edit {
	remaining, mended := differences(after), map[string]bool{}
	for _, f := range c.before.Findings {
		mended[f.Key] = slices.ContainsFunc(f.BornIn, func(birth string) bool { return !remaining[placeOf(f, birth)] })
	}
	var useful []*Edit
	for _, e := range batch {
		if slices.ContainsFunc(e.Findings, func(id string) bool { return mended[id] }) {
			useful = append(useful, e)
		} else {
			e.objections = []string{useless}
		}
	}
	return useful
}
