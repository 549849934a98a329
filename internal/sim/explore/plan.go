package explore

import (
	"cmp"
	"slices"
	"strings"

	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
)

// probe is one thing to try: a whole configuration, or values for one key.
type probe struct {
	kind Kind
	// name is the key, the ci file or the flags, for messages.
	name string
	// rank puts what is likeliest to break first.
	rank int

	// whole is the configuration of a probe without a key.
	whole configuration
	// invented marks a whole configuration that no release vouches for.
	invented bool
	key      object.Path
}

// The ranks. A toggle or key adds twice its suspicion, and a key one more.
const (
	rankFirst    = -1
	rankTogether = 2*int(named) + 1
)

// plan lists the probes of the kinds asked for, in the order in which to try them.
func (e *explorer) plan(kinds []Kind) (probes []probe) {
	if slices.Contains(kinds, Name) && e.options.Scenario.ReleaseName == "" {
		// Name helpers ask whether the release's name holds the chart's.
		name := "prod"
		if strings.Contains(name, e.scenario.Name) {
			name = "live"
		}
		probes = append(probes, probe{kind: Name, name: name, rank: rankFirst, whole: configuration{releaseName: name}})
	}
	if slices.Contains(kinds, CI) {
		probes = append(probes, e.testFiles()...)
	}
	if slices.Contains(kinds, Toggles) {
		for _, leaf := range leavesOf(e.changes.before.Defaults) {
			if _, isToggle := leaf.value.(bool); isToggle && e.changes.before.readsKey(leaf.key) {
				probes = append(probes, probe{kind: Toggles, name: leaf.key.String(), rank: 2 * int(min(e.changes.level(leaf.key), near)), key: leaf.key})
			}
		}
		probes = append(probes, e.combinations()...)
	}
	if slices.Contains(kinds, Keys) {
		for _, key := range e.changes.suspectKeys() {
			if _, isToggle := valueAt(e.changes.before.Defaults, key).(bool); !isToggle {
				probes = append(probes, probe{kind: Keys, name: key.String(), rank: 2*int(e.changes.level(key)) + 1, key: key})
			}
		}
	}
	slices.SortStableFunc(probes, func(a, b probe) int { return cmp.Compare(a.rank, b.rank) })
	return probes
}

// testFiles returns the old release's ci files, and then those that the target adds or changes.
func (e *explorer) testFiles() (probes []probe) {
	before := e.changes.before
	for i, file := range slices.Concat(before.Tests, e.changes.after.Tests) {
		if file.Err != nil {
			e.skip(file.Name, file.Err)
			continue
		}
		// Nobody had set a key that the old release does not know.
		settings := slices.DeleteFunc(leavesOf(file.Values), func(s setting) bool { return !before.readsKey(s.key) })
		p := probe{kind: CI, name: file.Name, rank: rankFirst, whole: configuration{settings: settings}, invented: i >= len(before.Tests)}
		if len(settings) > 0 && !slices.ContainsFunc(probes, func(known probe) bool { return known.whole.id() == p.whole.id() }) {
			probes = append(probes, p)
		}
	}
	return probes
}

// combinations returns what it takes to reach each changed statement, where that is more than one key.
func (e *explorer) combinations() (probes []probe) {
	seen, done := map[string]bool{}, map[*condition]bool{}
	for _, s := range e.changes.statements {
		if done[s.under] {
			continue
		}
		done[s.under] = true
		c := e.reaching(s, nil)
		if id := c.id(); len(c.settings) > 1 && !seen[id] && !e.isOneToggle(c) {
			seen[id] = true
			probes = append(probes, probe{kind: together, name: strings.Join(pathNames(c.keys()), " with "), rank: rankTogether, whole: c, invented: true})
		}
	}
	return probes
}

// isOneToggle reports whether the probe of one key covers a configuration.
func (e *explorer) isOneToggle(c configuration) bool {
	return slices.ContainsFunc(c.settings, func(s setting) bool { return e.switchesAbove(s.key).with(s).id() == c.id() })
}

func pathNames(keys []object.Path) []string {
	names := make([]string, len(keys))
	for i, key := range keys {
		names[i] = key.String()
	}
	return names
}

// inForce returns a key's value before and after the hop, for the user on the command line.
func (e *explorer) inForce(key object.Path) (before, after any) {
	of := func(given, defaults history.Values) any {
		if value, ok := lookUp(given, key); ok {
			return value
		}
		return valueAt(defaults, key)
	}
	return of(e.from.Values, e.changes.before.Defaults), of(e.to.Values, e.changes.after.Defaults)
}

// switchesAbove turns on what a key lies under.
func (e *explorer) switchesAbove(key object.Path) (c configuration) {
	var switches []object.Path
	for n := 1; n < len(key); n++ {
		switches = append(switches, key[:n].Child("enabled"), key[:n].Child("enable"), key[:n].Child("create"))
	}
	for _, text := range e.changes.before.Texts {
		if len(text.Scope) > 0 && key.HasPrefix(text.Scope...) && text.File == "Chart.yaml" {
			switches = append(switches, text.Conditions...)
		}
	}
	for _, above := range switches {
		before, after := e.inForce(above)
		// A key's neighbour named create turns on something else, unless the templates say so.
		if (before == false || before == true && after == false) && !slices.Equal(above, key) && (above.Last() != "create" || len(above) < len(key)) {
			c = c.with(setting{above, true})
		}
	}
	return c
}

// reaching returns the settings that meet the conditions around a statement, with keys that the old release has. It leaves one key alone.
func (e *explorer) reaching(s *statement, except object.Path) (c configuration) {
	for _, around := range s.conditions() {
		for _, need := range around.needs {
			before, after := e.inForce(need.key)
			_, isToggle := before.(bool)
			want, isTest := need.value.(bool)
			switch {
			case except != nil && overlap(need.key, except), !has(e.changes.before.Defaults, need.key):
			case isTest && !isToggle:
				if want && isEmpty(before) {
					c = c.with(setting{need.key, markers(valueAt(e.changes.before.Defaults, need.key))[0]})
				}
			case !object.Equal(before, need.value) || after != nil && !object.Equal(after, need.value):
				c = c.with(need)
			}
		}
	}
	return c
}

// contexts returns the configurations in which a release may read a key, the smallest first.
func (e *explorer) contexts(o *outline, key object.Path) []configuration {
	const most = 4
	above := e.switchesAbove(key)
	all, done := []configuration{above}, map[*condition]bool{}
	for _, s := range o.statements {
		if done[s.under] || !slices.ContainsFunc(s.reads, func(read object.Path) bool { return len(read) > 0 && overlap(read, key) }) {
			continue
		}
		done[s.under] = true
		c := above.with(e.reaching(s, key).settings...)
		if !slices.ContainsFunc(all, func(known configuration) bool { return known.id() == c.id() }) {
			all = append(all, c)
		}
	}
	slices.SortStableFunc(all, func(a, b configuration) int { return cmp.Compare(len(a.settings), len(b.settings)) })
	return all[:min(len(all), most)]
}
