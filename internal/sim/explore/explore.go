// Package explore tries a chart's last hop with the values that its users may have, and
// says which of them the target ignores, refuses or upgrades badly.
//
// It outlines both releases' templates to see what the hop can have changed, plans a probe for each toggle,
// suspect key and ci file, renders each on both sides, and replays those that differ from the default.
package explore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/scenario"
	"github.com/vestige-k8s/vestige/internal/sys/parallel"
)

// Kind is a kind of configuration, as --explore names it.
type Kind string

// The kinds.
const (
	CI      Kind = "ci"
	Toggles Kind = "toggles"
	Keys    Kind = "keys"
	Reuse   Kind = "reuse"
	Name    Kind = "name"
	// together is several toggles at once, and comes with Toggles.
	together Kind = "together"
)

// AllKinds is the default of --explore.
func AllKinds() []Kind { return []Kind{CI, Toggles, Keys, Reuse, Name} }

// ParseKinds reads the list of --explore.
func ParseKinds(names []string) ([]Kind, error) {
	all := AllKinds()
	var kinds []Kind
	for _, name := range names {
		switch kind := Kind(strings.TrimSpace(name)); {
		case kind == "none" && len(names) > 1:
			return nil, errors.New("--explore: give none alone, or only the names to try")
		case kind == "none":
		case kind == "all":
			kinds = append(kinds, all...)
		case slices.Contains(all, kind):
			kinds = append(kinds, kind)
		default:
			return nil, fmt.Errorf("--explore: unknown name %q; choose from ci, toggles, keys, reuse and name, or all or none", name)
		}
	}
	return kinds, nil
}

// Options say what to explore. With no kinds, only the user's own values are checked.
type Options struct {
	// Scenario made the scenario.
	Scenario scenario.Options
	Kinds    []Kind
	// Limit is the most toggles, keys and files to try; 0 for one that suits the chart's size.
	Limit int
}

// Result is what other values show, beyond the scenario's own replay.
type Result struct {
	Found   []Found
	Objects map[string]object.Object
	// Summary says what was tried, and Notices what was not.
	Summary string
	Notices []string
}

// Found is a finding with the means to see it again.
type Found struct {
	finding.Finding
	// Scenario is the hop with the values that show it. Its target may not render.
	Scenario *scenario.Scenario
	// AboutValues is set if it comes from rendering, and not from a replay.
	AboutValues bool
	// Other, for a value that changes nothing any more, is the hop with another value for that key.
	Other *scenario.Scenario
}

// explorer holds what is known of one hop.
type explorer struct {
	ctx      context.Context
	scenario *scenario.Scenario
	from, to *scenario.Operation
	options  Options
	changes  *changes

	mutex  sync.Mutex
	trials map[string]*trial
	// skipped says what could not be tried, and why.
	skipped []string
	// spare and earlier are what is left for narrowing findings down, and for following them through earlier releases.
	spare, earlier int
}

const (
	// maxNarrowing bounds the configurations that are replayed to find least values.
	maxNarrowing = 200
	// maxEarlier bounds the earlier releases that are rendered to number findings as a whole replay would.
	maxEarlier = 1500
	// maxWorkers stays below the sets of values that a chart keeps renderings for.
	maxWorkers = 4
)

// newExplorer returns nil unless both releases are charts.
func newExplorer(ctx context.Context, s *scenario.Scenario, from, to *scenario.Operation, options Options) *explorer {
	before, wasChart := from.Template.(history.Configurable)
	after, isChart := to.Template.(history.Configurable)
	if !wasChart || !isChart {
		return nil
	}
	return &explorer{
		ctx: ctx, scenario: s, from: from, to: to, options: options, changes: compare(outlineOf(before.Inputs()), outlineOf(after.Inputs())),
		trials: map[string]*trial{}, spare: maxNarrowing, earlier: maxEarlier,
	}
}

// Run explores the hop into a scenario's target from the release before it.
func Run(ctx context.Context, s *scenario.Scenario, options Options) (*Result, error) {
	result := &Result{Objects: map[string]object.Object{}}
	from := s.Routes.BeforeTarget()
	if from == nil || len(options.Kinds) == 0 && len(from.Values) == 0 {
		return result, nil
	}
	e := newExplorer(ctx, s, from, s.Routes.Operations.Last(), options)
	if e == nil {
		return result, nil
	}
	result.Found = e.checkGiven()
	if len(options.Kinds) == 0 {
		return result, ctx.Err()
	}
	if e.changes.none() {
		result.Summary = "no other values tried, as the templates and defaults are those of " + from.Name
		return result, ctx.Err()
	}
	probes := e.plan(options.Kinds)
	limit := min(len(probes), cmp.Or(options.Limit, e.defaultLimit()))
	outcomes := make([]*outcome, limit)
	for i, p := range probes[:limit] {
		outcomes[i] = &outcome{probe: p}
	}
	each(ctx, outcomes, e.try)
	reused := e.triesReuse()
	if reused {
		result.add(e.checkReuse()...)
	}
	result.add(e.refusals(outcomes)...)
	result.add(e.ignoredKeys(outcomes)...)
	result.add(e.breaks(outcomes, result.Objects)...)
	result.Summary, result.Notices = e.summary(probes[:limit], reused), e.notices(probes[:limit], probes[limit:])
	return result, ctx.Err()
}

// add keeps the first finding of each ID.
func (r *Result) add(found ...Found) {
	for _, f := range found {
		i := slices.IndexFunc(r.Found, func(known Found) bool { return known.Key == f.Key })
		if i < 0 {
			r.Found = append(r.Found, f)
		} else if r.Found[i].Values != nil {
			r.Found[i].ValuesFiles = slices.Compact(slices.Sorted(slices.Values(slices.Concat(r.Found[i].ValuesFiles, f.ValuesFiles))))
		}
	}
}

// defaultLimit gives a large or slow chart fewer probes. It goes by counts and not by the clock, so that a run is repeatable.
func (e *explorer) defaultLimit() int {
	const statementsPerInclude, work, fewest, most = 5, 1_500_000, 60, 500
	size := max(len(e.changes.after.statements), 1)
	if rendering, err := e.to.Render(e.scenario.Env(e.to)); err == nil {
		size = max(size, statementsPerInclude*rendering.Includes)
	}
	return min(max(work/size, fewest), most)
}

// each leaves it to the caller to see whether the context ended.
func each[T any](ctx context.Context, items []T, do func(T)) {
	_ = parallel.Each(ctx, min(runtime.GOMAXPROCS(0), maxWorkers), items, func(_ context.Context, item T) error {
		do(item)
		return nil
	})
}

func (e *explorer) skip(what string, err error) {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	e.skipped = append(e.skipped, fmt.Sprintf("Not tried: %s: %s.", what, err))
}

// aboutRelease starts a finding that concerns no one object.
func (e *explorer) aboutRelease(t *trial, kind finding.Type, severity finding.Severity) Found {
	f := Found{Finding: finding.Finding{
		Type: kind, Severity: severity, ID: history.ReleaseID(e.scenario.Namespace, cmp.Or(t.releaseName, e.scenario.Name)),
		At: e.to.Name, BornIn: []string{e.from.Name}, Via: []string{e.from.Name, e.to.Name}, Values: t.over(nil), ReleaseName: t.releaseName,
	}}
	f.Scenario, f.AboutValues = e.hopOf(t), true
	return f
}

// announced lowers a severity if the target's version tells users to expect a break.
func (e *explorer) announced(severity finding.Severity) finding.Severity {
	if history.Bump(e.from.Release, e.to.Release).AnnouncesBreak() {
		return finding.Low
	}
	return severity
}
