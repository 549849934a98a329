package explore

import (
	"maps"
	"slices"

	"github.com/vestige-k8s/vestige/internal/core/object"
)

// suspicion says how likely a hop is to treat a key otherwise. Keys are tried in this order.
type suspicion int

const (
	// removed is a key that leaves the defaults, changes its shape, or is named less often.
	removed suspicion = iota
	// named is a key in a statement that changes, or in the condition next to it.
	named
	// near is a key in a wider condition or a larger map.
	near
	unsuspected
)

// changes is what differs between two releases' templates and defaults.
type changes struct {
	before, after *outline
	// statements are those of either release that may act otherwise in the other.
	statements []*statement
	suspects   map[string]suspect
	// touched holds the suspects as the templates name them, which may be whole maps.
	touched map[string]object.Path
}

type suspect struct {
	key   object.Path
	level suspicion
}

func compare(before, after *outline) *changes {
	c := &changes{before: before, after: after, suspects: map[string]suspect{}, touched: map[string]object.Path{}}
	edited := c.compareDefaults()
	c.statements = slices.Concat(changedStatements(before, after, edited), changedStatements(after, before, edited))
	for _, key := range before.keys {
		if id := keyID(key); after.reads[id] < before.reads[id] {
			c.suspect(key, removed)
		}
	}
	for _, s := range c.statements {
		for _, key := range s.reads {
			c.suspect(key, named)
		}
		for i, around := range s.conditions() {
			for _, key := range around.reads {
				c.suspect(key, min(named+suspicion(i), near))
			}
		}
	}
	return c
}

// none reports whether the releases render alike with any values, but for their versions.
func (c *changes) none() bool { return len(c.statements) == 0 && len(c.suspects) == 0 }

// compareDefaults returns the keys whose default differs.
func (c *changes) compareDefaults() (edited []object.Path) {
	for _, leaf := range leavesOf(c.before.Defaults) {
		value, kept := lookUp(c.after.Defaults, leaf.key)
		if !kept || !object.Equal(leaf.value, value) {
			edited = append(edited, leaf.key)
		}
		if !kept || shapeOf(value) != shapeOf(leaf.value) {
			c.suspect(leaf.key, removed)
		} else if !object.Equal(constraints(c.before.Schema(leaf.key)), constraints(c.after.Schema(leaf.key))) {
			c.suspect(leaf.key, near)
		}
	}
	for _, leaf := range leavesOf(c.after.Defaults) {
		if !has(c.before.Defaults, leaf.key) {
			edited = append(edited, leaf.key)
		}
	}
	return edited
}

func constraints(schema object.Object) []any { return []any{schema["type"], schema["enum"]} }

// changedStatements lists those that the other release lacks, that read an edited default, or that call a template with such a one.
func changedStatements(o, other *outline, edited []object.Path) (changed []*statement) {
	inOther := map[uint64]int{}
	for _, s := range other.statements {
		inOther[s.print]++
	}
	isEdited := map[string]bool{}
	for _, key := range o.keys {
		isEdited[keyID(key)] = overlapsAny(edited, key)
	}
	var callers []*statement
	defines := map[string]bool{}
	for _, s := range o.statements {
		inOther[s.print]--
		if inOther[s.print] < 0 || slices.ContainsFunc(s.reads, func(key object.Path) bool { return isEdited[keyID(key)] }) {
			changed, defines[s.define] = append(changed, s), true
		} else if len(s.calls) > 0 {
			callers = append(callers, s)
		}
	}
	for known := 0; known < len(changed); {
		known = len(changed)
		callers = slices.DeleteFunc(callers, func(s *statement) bool {
			calls := slices.ContainsFunc(s.calls, func(name string) bool { return defines[name] })
			if calls {
				changed, defines[s.define] = append(changed, s), true
			}
			return calls
		})
	}
	return changed
}

// suspect notes a key, or for a map of the old defaults the keys in it.
func (c *changes) suspect(key object.Path, level suspicion) {
	const smallMap = 8
	// A key within a value that the old release took whole stands for that value.
	for n := 1; n < len(key); n++ {
		if value, ok := lookUp(c.before.Defaults, key[:n]); ok && value != nil && shapeOf(value) != "a map" {
			key = key[:n]
		}
	}
	c.touched[keyID(key)] = key
	within := leaves(key, valueAt(c.before.Defaults, key))
	if len(within) > smallMap {
		level = near
	}
	for _, leaf := range within {
		c.suspects[keyID(leaf.key)] = suspect{leaf.key, min(level, c.level(leaf.key))}
	}
}

func (c *changes) level(key object.Path) suspicion {
	if known, ok := c.suspects[keyID(key)]; ok {
		return known.level
	}
	return unsuspected
}

// touches reports whether the hop may treat a key otherwise, even one that no default names.
func (c *changes) touches(key object.Path) bool {
	return overlapsAny(slices.Collect(maps.Values(c.touched)), key)
}

// suspectKeys lists those that the old release may read, in order.
func (c *changes) suspectKeys() (keys []object.Path) {
	for _, id := range slices.Sorted(maps.Keys(c.suspects)) {
		// A key that only the target names had no users, even if the old release passes on the map above it.
		key := c.suspects[id].key
		if c.before.reads[id] > 0 || has(c.before.Defaults, key) && c.before.readsKey(key) {
			keys = append(keys, key)
		}
	}
	return keys
}
