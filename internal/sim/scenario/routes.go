package scenario

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/sim/applier"
)

// Route is a cluster's operations, from its birth on.
type Route []*Operation

// Names returns the name of each operation.
func (r Route) Names() []string {
	names := make([]string, len(r))
	for i, o := range r {
		names[i] = o.String()
	}
	return names
}

// Last returns the operation that the route ends with.
func (r Route) Last() *Operation { return r[len(r)-1] }

// Begin returns the tools' record in the route's last operation, and the verb that its tool takes that for.
func (r Route) Begin() (record applier.Record, verb applier.Verb) {
	for i, o := range r {
		attempt := o.Attempt
		if i == 0 {
			attempt.Verb = applier.Install
		}
		record, verb = o.Tool.Begin(record, attempt)
	}
	return record, verb
}

// Graph gives each operation the ones that can follow it, oldest first.
// Every operation in it has a route to the target.
type Graph struct {
	Next map[*Operation][]*Operation
	// Branches is set if some birth has more than one route.
	Branches bool
}

// Onward returns the longest way from an operation to the target, without that operation.
func (g Graph) Onward(o *Operation) Route {
	var r Route
	for len(g.Next[o]) > 0 {
		o = g.Next[o][0]
		r = append(r, o)
	}
	return r
}

// Routes are the ways that clusters come to one target.
type Routes struct {
	// Operations can reach the target, which is the last of them. Each comes before those that can follow it.
	Operations Route
	// Births are the operations that a cluster can start with.
	Births Route
	// Graphs are walked one by one: a mix of the chain's and the direct hops is a route of neither.
	Graphs []Graph
	// Paths are the kinds of route, as in --paths.
	Paths []string
	// LeftOut have no route to the target.
	LeftOut Route
	// Released, if set, leads to the release before the target. What it shows too is not new.
	Released *Routes
}

// Along returns one route alone. It may not hold an operation twice.
func Along(r Route) *Routes {
	g := Graph{Next: map[*Operation][]*Operation{}}
	for i, o := range r[1:] {
		g.Next[r[i]] = []*Operation{o}
	}
	return &Routes{Operations: r, Births: r[:1], Graphs: []Graph{g}}
}

// Plan lays out the routes that the options' To, Born, Paths and NewOnly ask for.
func (s *Scenario) Plan(options Options) (*Routes, error) {
	target, err := s.target(options.To)
	if err != nil {
		return nil, err
	}
	paths, detours, err := s.paths(options.Paths, target)
	if err != nil {
		return nil, err
	}
	r := s.routesTo(target, paths)
	if err := s.limitBirths(r, options.Born); err != nil {
		return nil, fmt.Errorf("--born: %w", err)
	}
	if options.Detours {
		r.Paths = slices.Concat(paths, detours)
		if slices.Equal(options.Paths, []string{RollbackPath}) && len(options.Born) == 0 {
			r.Paths, r.Births = detours, r.Births[max(0, len(r.Births)-2):]
		}
	}
	newOnly := target.WorkingTree
	if options.NewOnly != nil {
		newOnly = *options.NewOnly
	}
	if n := len(r.Operations); newOnly && n > 1 {
		r.Released = s.routesTo(r.Operations[n-2], paths)
		r.Released.Births = slices.DeleteFunc(r.Released.Births, func(o *Operation) bool { return !slices.Contains(r.Births, o) })
	}
	return r, nil
}

func (s *Scenario) target(version string) (*Operation, error) {
	if version == "" {
		return s.Operations.Last(), nil
	}
	target, err := s.Find(version)
	if err != nil {
		return nil, fmt.Errorf("--to: %w", err)
	}
	return target, nil
}

// limitBirths passes over a birth that does not render, as long as another is left.
func (s *Scenario) limitBirths(r *Routes, versions []string) error {
	if len(versions) == 0 {
		return nil
	}
	born := map[*Operation]bool{}
	var unrendered error
	for _, version := range versions {
		if i := slices.IndexFunc(s.Unrendered, func(u history.Omission) bool { return history.NewIndex([]string{u.Release.Name}).Find(version) == 0 }); i >= 0 {
			unrendered = s.Unrendered[i].Err
			continue
		}
		o, err := s.Find(version)
		if err != nil {
			return err
		}
		if !slices.Contains(r.Operations, o) {
			return fmt.Errorf("release %s has no route to the target %s", o, r.Operations.Last())
		}
		born[o] = true
	}
	if len(born) == 0 {
		return unrendered
	}
	r.Births = slices.DeleteFunc(r.Births, func(o *Operation) bool { return !born[o] })
	return nil
}

// The paths that are scenarios of their own: see Failures and Rollback.
const (
	FailedPath   = "failed"
	RollbackPath = "rollback"
)

func (s *Scenario) declaresHops() bool {
	return slices.ContainsFunc(s.Operations, func(o *Operation) bool { return o.Previous != nil })
}

func (s *Scenario) defaultPaths(target *Operation) []string {
	switch {
	case s.declaresHops():
		return []string{"graph"}
	case target.Tool.Traits().Platform:
		return []string{"chain"}
	}
	return []string{"chain", "direct"}
}

// paths sorts what was asked into the paths of completed upgrades, and the detours.
func (s *Scenario) paths(asked []string, target *Operation) (paths, detours []string, err error) {
	paths, detours = []string{"chain", "direct", "graph", "any"}, []string{FailedPath, RollbackPath}
	for _, path := range asked {
		if known := slices.Concat(paths, detours); !slices.Contains(known, path) {
			return nil, nil, fmt.Errorf("--paths: unknown path %q; choose from %s", path, strings.Join(known, ", "))
		}
		if path == "graph" && !s.declaresHops() {
			return nil, nil, errors.New("--paths graph: the sources declare no hops; use chain, direct or any")
		}
	}
	unasked := func(path string) bool { return !slices.Contains(asked, path) }
	paths = slices.DeleteFunc(paths, unasked)
	if len(paths) == 0 {
		paths = s.defaultPaths(target)
	}
	return paths, slices.DeleteFunc(detours, unasked), nil
}

// routesTo plans for every birth that can reach a target.
func (s *Scenario) routesTo(target *Operation, paths []string) *Routes {
	r := &Routes{Paths: paths}
	operations := s.Operations[:slices.Index(s.Operations, target)+1]
	var branching []Graph
	for _, path := range paths {
		g := newGraph(operations, hops(path, operations))
		// The longest and shortest routes give each birth a whole cluster for the
		// rules, and are what is left when the graph has too many states.
		r.add(g.keeping(func(next []*Operation) []*Operation { return next[:1] }))
		r.add(g.keeping(func(next []*Operation) []*Operation { return next[len(next)-1:] }))
		if g.Branches {
			branching = append(branching, g)
		}
	}
	r.Graphs = append(r.Graphs, branching...)
	for _, o := range operations {
		if o == target || slices.ContainsFunc(r.Graphs, func(g Graph) bool { return g.Next[o] != nil }) {
			r.Operations = append(r.Operations, o)
		} else {
			r.LeftOut = append(r.LeftOut, o)
		}
	}
	r.Births = slices.Clone(r.Operations)
	return r
}

func (r *Routes) add(g Graph) {
	if !slices.ContainsFunc(r.Graphs, func(known Graph) bool { return maps.EqualFunc(known.Next, g.Next, slices.Equal) }) {
		r.Graphs = append(r.Graphs, g)
	}
}

// hops returns the function that gives an operation's successors under one kind of path.
func hops(path string, operations Route) func(int) []*Operation {
	switch path {
	case "chain":
		return func(i int) []*Operation {
			// Nobody upgrades from a backport to a release that is older in time, and lacks what was ported.
			next := i + 1
			for next < len(operations)-1 && operations[next].MadeBefore(operations[i]) {
				next++
			}
			return operations[next : next+1]
		}
	case "direct":
		return func(int) []*Operation { return operations[len(operations)-1:] }
	case "any":
		return func(i int) []*Operation { return operations[i+1:] }
	}
	index, next := history.NewIndex(operations.Names()), make([][]*Operation, len(operations))
	for i, o := range operations {
		// A release that declares nothing, such as a working tree, follows the one before it.
		if o.Previous == nil && i > 0 {
			next[i-1] = append(next[i-1], o)
		}
		for _, version := range o.Previous {
			if from := index.Find(version); from >= 0 && from < i && !slices.Contains(next[from], o) {
				next[from] = append(next[from], o)
			}
		}
	}
	return func(i int) []*Operation { return next[i] }
}

// newGraph keeps the hops that lead to the last of the operations.
func newGraph(operations Route, hops func(int) []*Operation) Graph {
	g := Graph{Next: map[*Operation][]*Operation{}}
	deadEnd := func(o *Operation) bool { return o != operations.Last() && g.Next[o] == nil }
	for i := len(operations) - 2; i >= 0; i-- {
		next := hops(i)
		if slices.ContainsFunc(next, deadEnd) {
			next = slices.DeleteFunc(slices.Clone(next), deadEnd)
		}
		if len(next) > 0 {
			g.Next[operations[i]], g.Branches = next, g.Branches || len(next) > 1
		}
	}
	return g
}

func (g Graph) keeping(pick func([]*Operation) []*Operation) Graph {
	kept := Graph{Next: make(map[*Operation][]*Operation, len(g.Next))}
	for o, next := range g.Next {
		kept.Next[o] = pick(next)
	}
	return kept
}
