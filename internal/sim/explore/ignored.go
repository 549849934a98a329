package explore

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/words"
)

// ignoredKey is a setting that changes what the old release renders, and not what the target does.
type ignoredKey struct {
	setting
	// with and without differ in that setting alone.
	with, without *trial
	// reshaped, if set, is the key whose shape the target has changed, so that the value comes out wrong.
	reshaped object.Path
}

func (k *ignoredKey) effects() []effect { return effectOf(k.without.before(), k.with.before()) }

// ignores returns nil unless the target ignores a setting, which the old release is known to read in that context.
func (e *explorer) ignores(context configuration, s setting) *ignoredKey {
	k := &ignoredKey{setting: s, with: e.trial(context.with(s)), without: e.trial(context)}
	if k.with.after().err != nil || k.without.after().err != nil {
		return nil
	}
	if !same(k.with.after(), k.without.after()) {
		k.reshaped = e.misreads(k)
		// A default of {} often stands where only a list ever worked.
		if k.reshaped != nil && e.installs(k.with) {
			return k
		}
		return nil
	}
	// The value may be the target's new default, or count only while some other toggle is on.
	other := setting{s.key, valueAt(e.changes.before.Defaults, s.key)}
	if on, isToggle := s.value.(bool); isToggle {
		other.value = !on
	} else if isEmpty(other.value) {
		other.value = unset{}
	}
	stillNamed := e.changes.after.reads[keyID(s.key)] >= max(e.changes.before.reads[keyID(s.key)], 1)
	for _, wider := range e.contexts(e.changes.after, s.key) {
		c := context.with(wider.settings...)
		a, b := e.trial(c.with(s)).after(), e.trial(c.with(other)).after()
		// Where the target refuses the made-up values that lead to a statement, nothing proves that statement idle.
		if a.err == nil && b.err == nil && !same(a, b) || a.err != nil && b.err != nil && stillNamed {
			return nil
		}
	}
	return k
}

// misreads returns the key that has become a list or stopped being one, if the old form now lands elsewhere.
func (e *explorer) misreads(k *ignoredKey) object.Path {
	for n := 1; n <= len(k.key); n++ {
		key := k.key[:n]
		was, is := shapeOf(valueAt(e.changes.before.Defaults, key)), shapeOf(valueAt(e.changes.after.Defaults, key))
		takesBoth := func(s *statement) bool { return s.testsKind && overlapsAny(s.reads, key) }
		if was != "" && is != "" && was != is && !slices.ContainsFunc(e.changes.after.statements, takesBoth) && k.without.before().err == nil &&
			resemblance(k.effects(), effectOf(k.without.after(), k.with.after())) < sameText {
			return key
		}
	}
	return nil
}

// subtree returns the key under which an ignored one is reported: the highest of which the target keeps nothing.
func (e *explorer) subtree(k *ignoredKey) object.Path {
	if k.reshaped != nil {
		return k.reshaped
	}
	for n := 1; n < len(k.key); n++ {
		key := k.key[:n]
		was, known := lookUp(e.changes.before.Defaults, key)
		within := leaves(key, was)
		emptied := len(within) > 1 && !slices.ContainsFunc(within, func(s setting) bool { return has(e.changes.after.Defaults, s.key) })
		gone := !has(e.changes.after.Defaults, key) && (known || !e.changes.after.readsKey(key))
		if gone || known && (isEmpty(was) || emptied) {
			return key
		}
	}
	return k.key
}

// ignoredKeys reports what the probes found ignored.
func (e *explorer) ignoredKeys(outcomes []*outcome) []Found {
	var keys []*ignoredKey
	for _, o := range outcomes {
		if k := o.ignored; k != nil {
			keys = append(keys, e.inLeastContext(k))
		}
	}
	// A key that is lost only because a toggle above it is belongs to that toggle.
	all := slices.Clone(keys)
	keys = slices.DeleteFunc(keys, func(k *ignoredKey) bool {
		return has(e.changes.after.Defaults, k.key) && slices.ContainsFunc(all, func(above *ignoredKey) bool {
			return overlapsAny(k.without.keys(), above.key) && !overlapsAny(above.without.keys(), k.key)
		})
	})
	var found []Found
	for i, group := range e.groups(keys) {
		found = append(found, e.ignoredFinding(group, e.renamedTo(group, i)))
	}
	return found
}

func (e *explorer) inLeastContext(k *ignoredKey) *ignoredKey {
	e.narrow(k.without, func(t *trial) bool {
		with := e.trial(t.with(k.setting)).before()
		if with.err != nil || same(t.before(), with) {
			return false
		}
		narrower := e.ignores(t.configuration, k.setting)
		k = cmp.Or(narrower, k)
		return narrower != nil
	})
	return k
}

// groups sorts keys by subtree. In each, the one that needs the fewest other values comes first.
func (e *explorer) groups(keys []*ignoredKey) (groups [][]*ignoredKey) {
	slices.SortStableFunc(keys, func(a, b *ignoredKey) int {
		return cmp.Or(slices.Compare(e.subtree(a), e.subtree(b)), len(a.with.settings)-len(b.with.settings), slices.Compare(a.key, b.key))
	})
	for i, k := range keys {
		if i == 0 || !slices.Equal(e.subtree(k), e.subtree(keys[i-1])) {
			groups = append(groups, nil)
		}
		groups[len(groups)-1] = append(groups[len(groups)-1], k)
	}
	return groups
}

func (e *explorer) ignoredFinding(group []*ignoredKey, renamed *rename) Found {
	const why, shown = "Helm takes any value, whether or not a template reads it, so the setting is lost without a word.", 8
	first, subtree := group[0], e.subtree(group[0])
	f := e.aboutRelease(first.with, finding.ValueIgnored, e.announced(finding.Medium))
	f.Key, f.Path, f.Other = finding.NewKey(append([]string{string(finding.ValueIgnored)}, subtree...)...), subtree, e.hopOf(first.without)
	var names, objects []string
	for _, k := range group {
		names = append(names, k.key.String())
	}
	for _, effect := range first.effects() {
		objects = append(objects, effect.object.Kind+" "+effect.object.Name)
	}
	objects = slices.Compact(objects)
	f.Message = fmt.Sprintf("%s no longer reads %s", e.to.Name, words.List(names, shown))
	f.Location = cmp.Or(e.changes.after.Line(subtree), e.to.Anchor())
	// A guard can only test for a key that the defaults lack.
	guarded := subtree
	if has(e.changes.after.Defaults, subtree) {
		guarded = first.key
	}
	switch {
	case first.reshaped != nil:
		was, is := shapeOf(valueAt(e.changes.before.Defaults, subtree)), shapeOf(valueAt(e.changes.after.Defaults, subtree))
		f.Other, f.Message = nil, fmt.Sprintf("%s takes %s for %s, and misreads it as %s, which it was in %s", e.to.Name, subtree, is, was, e.from.Name)
		f.Fix.Summary = fmt.Sprintf("Tell the two forms apart with kindIs, and take the old one too or fail with a message that %s is now %s.", subtree, is)
	case renamed != nil:
		from, to := renamed.within(subtree)
		if len(group) == 1 && slices.Equal(from, first.key) {
			f.Message += ", which is renamed to " + to.String()
		} else {
			f.Message += fmt.Sprintf("; %s is renamed to %s", from, to)
		}
		if has(e.changes.after.Defaults, from) {
			from, to = renamed.from, renamed.to
		}
		f.Fix.Summary = fmt.Sprintf("Keep the old name working: %s. Or make it fail loudly: %s", e.fallbackLine(renamed), e.guardLine(from, fmt.Sprintf("%s is now %s", from, to)))
		f.Location = cmp.Or(e.changes.after.Line(renamed.to), f.Location)
	default:
		f.Fix.Summary = "Read it again, or make it fail loudly: " + e.guardLine(guarded, guarded.String()+" is no longer read")
	}
	if first.reshaped == nil && has(e.changes.after.Defaults, first.key) {
		f.Fix.Summary += fmt.Sprintf(" The line needs %s to be taken out of values.yaml.", first.key)
	}
	f.Cause = finding.Cause{Why: why, Summary: why, DroppedIn: e.to.Name}
	if len(objects) > 0 {
		f.Cause.Summary = fmt.Sprintf("In %s, %s changes %s; in %s it no longer does. %s", e.from.Name, first.key, words.List(objects, 3), e.to.Name, why)
	}
	if line := e.changes.before.Line(first.key); line != nil && has(e.changes.before.Defaults, subtree) {
		f.Cause.LastSet = &finding.Source{Release: e.from.Name, Position: *line}
	}
	if folder := e.changes.after.unbuiltFolder(); folder != "" && !slices.ContainsFunc(group, e.isWithdrawn) {
		f.Severity, f.Uncertain = finding.Low, true
		f.Message += ", unless a template that is generated into " + folder + " does"
	}
	if !slices.ContainsFunc(group, e.mayBeMissed) {
		f.Severity = finding.Low
	}
	return f
}

// isWithdrawn is false for a key that the target still offers, and that none of its templates names.
func (e *explorer) isWithdrawn(k *ignoredKey) bool {
	return !has(e.changes.after.Defaults, k.key) || e.changes.after.readsKey(k.key)
}

// mayBeMissed is false for a key that the old release told nobody of, and that only labelled or annotated objects.
func (e *explorer) mayBeMissed(k *ignoredKey) bool {
	return e.changes.before.Mentions(k.key.Last()) || has(e.from.Values, k.key) || slices.ContainsFunc(k.effects(), func(shown effect) bool {
		return !strings.HasPrefix(shown.field, "metadata.annotations") && !strings.HasPrefix(shown.field, "metadata.labels")
	})
}

var identifier = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[A-Za-z_]\w*$`) })

// expression returns a template's way to read a key, which holds even if the maps above it are absent.
func (e *explorer) expression(key object.Path) string {
	text := ".Values"
	for i, name := range key {
		sure := i == 0 || shapeOf(valueAt(e.changes.after.Defaults, key[:i])) == "a map"
		switch {
		case identifier().MatchString(name) && sure:
			text += "." + name
		case identifier().MatchString(name):
			text = "(" + text + ")." + name
		default:
			text = fmt.Sprintf("(index (%s | default dict) %s)", text, strconv.Quote(name))
		}
	}
	return strings.ReplaceAll(text, "(.Values | default dict)", ".Values")
}

// isSet tests for the key itself, since false and "" are settings too.
func (e *explorer) isSet(key object.Path) string {
	parent := e.expression(key[:len(key)-1])
	if len(key) > 1 && !has(e.changes.after.Defaults, key[:len(key)-1]) {
		parent = "(" + parent + " | default dict)"
	}
	return "hasKey " + parent + " " + strconv.Quote(key.Last())
}

func (e *explorer) guardLine(key object.Path, message string) string {
	return fmt.Sprintf("{{ if %s }}{{ fail %s }}{{ end }}", e.isSet(key), strconv.Quote(message))
}

func (e *explorer) fallbackLine(r *rename) string {
	if r.isToggle {
		return fmt.Sprintf("{{ ternary %s %s (%s) }}", e.expression(r.from), e.expression(r.to), e.isSet(r.from))
	}
	return fmt.Sprintf("{{ %s | default %s }}", e.expression(r.from), e.expression(r.to))
}
