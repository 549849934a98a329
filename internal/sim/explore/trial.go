package explore

import (
	"slices"
	"strings"
	"sync"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/schema"
	"github.com/vestige-k8s/vestige/internal/sim/scenario"
)

// trial is the hop in one configuration. Each part is worked out when it is first asked for, and once.
type trial struct {
	configuration
	// values are those of the operations before and after.
	values [2]history.Values
	// before and after are fresh installs of the two releases.
	before, after func() output
	// hop replays the upgrade, and again one from the old release to itself.
	hop, again func() (*finding.Report, error)
	// whole holds the hop's findings in a replay that knows the earlier releases, once one was needed.
	whole []trialFinding
}

// output is what a release renders, less its tests.
type output struct {
	objects object.Set
	err     error
}

func render(s *scenario.Scenario, op *scenario.Operation, values history.Values, releaseName string) output {
	env := s.Env(op)
	env.Values = values
	if releaseName != "" {
		env.Name = releaseName
	}
	rendering, err := op.Render(env)
	if err != nil {
		return output{err: err}
	}
	objects := make(object.Set, len(rendering.Manifests))
	for _, m := range rendering.Manifests {
		if m.Role != history.Hook || !strings.HasPrefix(m.Object.Annotation("helm.sh/hook"), "test") {
			objects[m.Object.ID()] = m.Object
		}
	}
	return output{objects: objects}
}

func (e *explorer) trial(c configuration) *trial {
	id := c.id()
	e.mutex.Lock()
	defer e.mutex.Unlock()
	if known := e.trials[id]; known != nil {
		return known
	}
	t := &trial{configuration: c, values: [2]history.Values{c.over(e.from.Values), c.over(e.to.Values)}}
	t.before = sync.OnceValue(func() output { return render(e.scenario, e.from, t.values[0], c.releaseName) })
	t.after = sync.OnceValue(func() output { return render(e.scenario, e.to, t.values[1], c.releaseName) })
	t.hop = sync.OnceValues(func() (*finding.Report, error) { return e.replay(t, e.from, e.to) })
	t.again = sync.OnceValues(func() (*finding.Report, error) { return e.replay(t, e.from, e.from) })
	e.trials[id] = t
	return t
}

// same reports whether two renderings work and are alike.
func same(a, b output) bool { return a.err == nil && b.err == nil && len(effectOf(a, b)) == 0 }

// effect is one place where a value shows.
type effect struct {
	object object.ID
	// field is "" where the object comes or goes.
	field string
	// lines are what the field gains, without their indentation.
	lines []string
}

// effectOf lists where two renderings differ. A checksum is no effect: it also follows keys that nothing reads.
func effectOf(without, with output) (effects []effect) {
	for id := range without.objects {
		if with.objects[id] == nil {
			effects = append(effects, effect{object: id})
		}
	}
	for id, o := range with.objects {
		if without.objects[id] == nil {
			effects = append(effects, effect{object: id})
			continue
		}
		if object.Equal(without.objects[id], o) {
			continue
		}
		for _, d := range object.Diff(without.objects[id], o, schema.ShapeOf(o, nil)) {
			if !isChecksum(d) {
				effects = append(effects, effect{id, d.Path.String(), gained(d.Left, d.Right)})
			}
		}
	}
	slices.SortStableFunc(effects, func(a, b effect) int { return a.object.Compare(b.object) })
	return effects
}

func isChecksum(d object.Difference) bool {
	const shortest = 32
	left, _ := d.Left.(string)
	right, _ := d.Right.(string)
	return slices.Contains(d.Path, "annotations") && len(left) >= shortest && len(left) == len(right) && strings.Trim(left+right, "0123456789abcdef") == ""
}

func gained(before, after any) []string {
	had := linesOf(before)
	return slices.DeleteFunc(linesOf(after), func(line string) bool { return slices.Contains(had, line) })
}

func linesOf(value any) (lines []string) {
	switch v := value.(type) {
	case []any:
		for _, item := range v {
			lines = append(lines, finding.Text(item))
		}
	case string:
		for line := range strings.Lines(v) {
			lines = append(lines, strings.TrimSpace(line))
		}
	default:
		lines = append(lines, finding.Text(v))
	}
	return lines
}
