package explore

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/vestige-k8s/vestige/internal/core/object"
)

// rename is a key of the target that does what an ignored one did.
type rename struct {
	from, to object.Path
	isToggle bool
}

// within names the rename of a whole subtree, if the key has kept its place in it.
func (r *rename) within(subtree object.Path) (from, to object.Path) {
	rest := r.from[len(subtree):]
	if n := len(r.to) - len(rest); n > 0 && slices.Equal(r.to[n:], rest) {
		return subtree, r.to[:n]
	}
	return r.from, r.to
}

// How much two effects resemble each other.
const (
	unlike = iota
	samePlace
	sameText
)

func resemblance(a, b []effect) int {
	best := unlike
	for _, x := range a {
		for _, y := range b {
			switch {
			case x.object.Kind != y.object.Kind || x.field != y.field:
			case x.field == "" && x.object == y.object || slices.ContainsFunc(x.lines, func(line string) bool { return slices.Contains(y.lines, line) }):
				return sameText
			case x.object == y.object:
				best = samePlace
			}
		}
	}
	return best
}

// renamedTo looks for the new name of a group's first keys. The first groups of a hop are enough to show a pattern.
func (e *explorer) renamedTo(group []*ignoredKey, place int) *rename {
	const mostGroups, mostKeys = 40, 2
	if place >= mostGroups {
		return nil
	}
	for _, k := range group[:min(len(group), mostKeys)] {
		if r := e.successor(k); r != nil {
			return r
		}
	}
	return nil
}

// successor gives an ignored key's value to the likeliest new keys, and sees whether it shows where it did.
func (e *explorer) successor(k *ignoredKey) *rename {
	const most = 6
	if k.reshaped != nil || k.without.before().err != nil {
		return nil
	}
	effects, candidates := k.effects(), e.newKeys(k)
	on, isToggle := k.value.(bool)
	var weaker *rename
	for _, key := range candidates[:min(len(candidates), most)] {
		context := k.without.with(e.switchesIn(key)...)
		without, with := e.trial(context), e.trial(context.with(setting{key, k.value}))
		if isToggle {
			without = e.trial(context.with(setting{key, !on}))
		}
		if without.after().err != nil || with.after().err != nil {
			continue
		}
		switch resemblance(effects, effectOf(without.after(), with.after())) {
		case sameText:
			return &rename{k.key, key, isToggle}
		case samePlace:
			if weaker == nil && sharedWords(k.key[len(k.key)-1:], key) > 0 {
				weaker = &rename{k.key, key, isToggle}
			}
		}
	}
	return weaker
}

// switchesIn turns on what a key of the target lies under.
func (e *explorer) switchesIn(key object.Path) (settings []setting) {
	for n := 1; n < len(key); n++ {
		if above := key[:n].Child("enabled"); valueAt(e.changes.after.Defaults, above) == false && !slices.Equal(above, key) {
			settings = append(settings, setting{above, true})
		}
	}
	return settings
}

// newKeys lists the keys that only the target has or names, the likeliest successor first.
func (e *explorer) newKeys(k *ignoredKey) (keys []object.Path) {
	before, after := e.changes.before, e.changes.after
	standard := valueAt(before.Defaults, k.key)
	_, isToggle := standard.(bool)
	scores := map[string]int{}
	add := func(key object.Path) {
		value := valueAt(after.Defaults, key)
		_, toggles := value.(bool)
		_, known := scores[keyID(key)]
		if known || has(before.Defaults, key) || before.reads[keyID(key)] > 0 || len(key) == 0 ||
			value != nil && standard != nil && (toggles != isToggle || shapeOf(value) != shapeOf(standard)) {
			return
		}
		score := sharedWords(k.key, key) + 2*sharedWords(k.key[len(k.key)-1:], key[len(key)-1:])
		if object.Equal(value, standard) {
			score++
		}
		if has(e.to.Values, key) {
			score += 4
		}
		keys, scores[keyID(key)] = append(keys, key), score
	}
	for _, leaf := range leavesOf(after.Defaults) {
		add(leaf.key)
	}
	for _, key := range after.keys {
		add(key)
	}
	slices.SortStableFunc(keys, func(a, b object.Path) int { return cmp.Or(scores[keyID(b)]-scores[keyID(a)], len(a)-len(b)) })
	return keys
}

var wordPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[A-Z]?[a-z0-9]+|[A-Z]+`) })

func sharedWords(a, b object.Path) (count int) {
	inB := wordPattern().FindAllString(strings.Join(b, " "), -1)
	for _, word := range wordPattern().FindAllString(strings.Join(a, " "), -1) {
		if slices.ContainsFunc(inB, func(other string) bool { return strings.EqualFold(word, other) }) {
			count++
		}
	}
	return count
}
