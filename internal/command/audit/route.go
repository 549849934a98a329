package audit

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/schema"
	"github.com/vestige-k8s/vestige/internal/sim/removal"
	"github.com/vestige-k8s/vestige/internal/sim/replay"
	"github.com/vestige-k8s/vestige/internal/sim/scenario"
)

// Wanted returns the objects that any release ships, each with its newest API
// version, for a snapshot to keep whole.
func Wanted(s *scenario.Scenario) (map[object.ID]string, error) {
	releases, err := s.Installs()
	var scopes schema.Scopes
	for _, release := range releases {
		for _, m := range release.Manifests {
			scopes.Learn(m.Object)
		}
	}
	wanted := map[object.ID]string{}
	for _, release := range releases {
		for _, m := range release.Manifests {
			wanted[s.Place(&scopes, release.Format, m.Object).ID()] = m.Object.APIVersion()
		}
	}
	return wanted, err
}

// releaseOf returns the history's release that a cluster's version means, or "".
func (a *auditor) releaseOf(version string) string {
	h := a.history
	if i, err := h.Find(version); err == nil {
		return h.Releases[i].Name
	}
	// The payloads of one minor differ little, and few keep every one of them.
	wanted, ok := history.ParseVersion(version)
	nearest := ""
	for _, release := range h.Releases {
		v, _ := history.ParseVersion(release.Name)
		if ok && release.Format == history.Payload && v.Number(0) == wanted.Number(0) && v.Number(1) == wanted.Number(1) && (nearest == "" || v.Compare(wanted) <= 0) {
			nearest = release.Name
		}
	}
	return nearest
}

func (a *auditor) position(release string) int {
	return slices.Index(a.history.Names(), release)
}

// predict replays the cluster's route, and returns how it should differ from a fresh install.
func (a *auditor) predict(ctx context.Context) ([]finding.Finding, error) {
	if a.history == nil {
		return nil, nil
	}
	engine, err := a.newEngine()
	if err != nil {
		return nil, err
	}
	release, why, err := a.locate(engine)
	switch {
	case err != nil:
		return nil, err
	case why != "" && a.options.looksAhead() && a.seesSecrets():
		return nil, fmt.Errorf("--to needs to know where the upgrade starts, but %s", why)
	case why != "":
		a.unread("the residue that the history predicts", why)
		return nil, nil
	}
	a.engine, a.current = engine, a.operation(release)
	routes, err := a.routes()
	if err != nil {
		return nil, err
	}
	replayed, err := engine.ReportOn(ctx, routes)
	if err != nil {
		return nil, err
	}
	r := a.report
	r.Target, r.TargetRoot, r.Releases, r.Births, r.Appliers = replayed.Target, replayed.TargetRoot, replayed.Releases, replayed.Births, replayed.Appliers
	r.Cluster.Version = cmp.Or(r.Cluster.Version, release)
	r.Unknown, r.Notices = append(r.Unknown, replayed.Unknown...), append(r.Notices, a.options.Scenario.Notices...)
	_, notices := a.options.Scenario.Unread(a.current)
	r.Unread, r.Notices = append(r.Unread, replayed.Unread...), append(r.Notices, notices...)
	a.replayedObjects = replayed.Objects
	// What an earlier hop did on its way has left no difference to look for.
	return slices.DeleteFunc(replayed.Findings, func(f finding.Finding) bool { return f.FromHopRule() }), nil
}

// newEngine first adds the operations that a look-ahead needs.
func (a *auditor) newEngine() (*replay.Engine, error) {
	s := *a.options.Scenario
	if a.past.tool == vestigeApply && len(a.options.Replay.Appliers) == 0 && a.options.looksAhead() {
		a.converging, s.Operations = map[*history.Release]*scenario.Operation{}, slices.Clone(s.Operations)
		for _, op := range a.options.Scenario.Operations {
			twin := *op
			a.converging[op.Release] = &twin
			if err := s.Add(&twin, "ssa:"+removal.Manager(a.past.namespace, a.past.name), a.options.Replay); err != nil {
				return nil, err
			}
		}
	}
	return replay.New(&s)
}

// operation returns the upgrade to one of the history's releases.
func (a *auditor) operation(release string) *scenario.Operation {
	return a.options.Scenario.Operations[a.position(release)]
}

// locate finds the release that the cluster is at, or says why it cannot.
func (a *auditor) locate(engine *replay.Engine) (release, why string, err error) {
	switch {
	case a.options.Version != "":
		if _, err := a.history.Find(a.options.Version); err != nil {
			return "", "", fmt.Errorf("--cluster-version: %w", err)
		}
		return a.releaseOf(a.options.Version), "", nil
	case a.past.Version != "":
		release = a.releaseOf(a.past.Version)
		if release == "" {
			why = fmt.Sprintf("the cluster is at %s, which the history lacks; add that release, or name the nearest with --cluster-version", a.past.Version)
		}
		return release, why, nil
	}
	release, err = a.guessRelease(engine)
	if err != nil || release == "" {
		return "", "the cluster has none of the history's objects; " + a.whereElse(engine), err
	}
	a.notice(fmt.Sprintf("The cluster records no version. Its objects match release %s best; if that is wrong, pass --cluster-version.", release))
	return release, "", nil
}

// routes returns the cluster's own route if it is known, and otherwise those of every birth.
func (a *auditor) routes() (*scenario.Routes, error) {
	options := a.options.Replay
	if len(options.Born) == 0 {
		if route := a.route(); route != nil {
			return scenario.Along(route), nil
		}
	}
	options.To, options.NewOnly = a.current.Name, new(false)
	return a.options.Scenario.Plan(options)
}

// route returns the releases that the cluster went through, or nil if every birth must be tried.
func (a *auditor) route() scenario.Route {
	if !a.past.bornKnown {
		return nil
	}
	var route scenario.Route
	whole := true
	for _, entry := range slices.Backward(a.past.History) {
		release := a.releaseOf(entry.Version)
		switch {
		case a.past.tool == helm && entry.State != "Completed":
		case release == "":
			a.unknown("residue from release "+entry.Version, "the cluster went through it and the history lacks it")
		case len(route) > 0 && a.position(release) < a.position(route.Last().Name), a.position(release) > a.position(a.current.Name):
			whole = false // a rollback, which is not replayed
		default:
			route = append(route, a.operation(release))
		}
	}
	if !whole || a.releaseOf(a.past.BornIn) == "" {
		return nil
	}
	return slices.Compact(append(route, a.current))
}
