package audit

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/vestige-k8s/vestige/internal/finding"
	"github.com/vestige-k8s/vestige/internal/history"
	"github.com/vestige-k8s/vestige/internal/object"
	"github.com/vestige-k8s/vestige/internal/replay"
)

// Prediction is what is unread if the history does not fit the cluster.
const Prediction = "the residue that the history predicts"

// Wanted returns the objects that any release ships, each with its newest API
// version, for a snapshot to keep whole.
func Wanted(h *history.History, options replay.Options) (map[object.ID]string, error) {
	engine, err := replay.New(h, options)
	if err != nil {
		return nil, err
	}
	wanted := map[object.ID]string{}
	for _, release := range h.Names() {
		shipped, err := engine.Shipped(release)
		if err != nil {
			return nil, err
		}
		for id, manifests := range shipped {
			wanted[id] = manifests[len(manifests)-1].Object.APIVersion()
		}
	}
	return wanted, nil
}

// releaseOf returns the history's release that a cluster's version means, or "".
func (a *auditor) releaseOf(version string) string {
	h := a.options.History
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
	return slices.Index(a.options.History.Names(), release)
}

// predict replays the cluster's route, and returns how it should differ from a fresh install.
func (a *auditor) predict(ctx context.Context) ([]finding.Finding, error) {
	if a.options.History == nil {
		return nil, nil
	}
	why, err := a.locate()
	switch {
	case err != nil:
		return nil, err
	case why != "" && a.options.Replay.To != "" && !a.options.NoLookahead:
		return nil, fmt.Errorf("--to needs to know where the upgrade starts, but %s", why)
	case why != "":
		a.unread(Prediction, why)
		return nil, nil
	}
	options := a.options.Replay
	options.To, options.NewOnly = a.current, new(false)
	if len(options.Born) == 0 {
		options.Route = a.route()
	}
	if a.engine, err = replay.New(a.options.History, options); err != nil {
		return nil, err
	}
	replayed, err := a.engine.Report(ctx)
	if err != nil {
		return nil, err
	}
	r := a.report
	r.Target, r.TargetRoot, r.Releases, r.Births, r.Appliers = replayed.Target, replayed.TargetRoot, replayed.Releases, replayed.Births, replayed.Appliers
	r.Cluster.Version = cmp.Or(r.Cluster.Version, a.current)
	r.Unknown, r.Notices = append(r.Unknown, replayed.Unknown...), append(r.Notices, a.options.History.Notices...)
	_, notices := a.options.History.UnreadFor(a.options.History.Releases[a.position(a.current)])
	r.Unread, r.Notices = append(r.Unread, replayed.Unread...), append(r.Notices, notices...)
	a.exhibits = replayed.Objects
	return replayed.Findings, nil
}

// locate finds the release that the cluster is at, or says why it cannot.
func (a *auditor) locate() (why string, err error) {
	h := a.options.History
	switch {
	case a.options.Version != "":
		if _, err := h.Find(a.options.Version); err != nil {
			return "", fmt.Errorf("--cluster-version: %w", err)
		}
		a.current = a.releaseOf(a.options.Version)
	case a.past.Version != "":
		if a.current = a.releaseOf(a.past.Version); a.current == "" {
			return fmt.Sprintf("the cluster is at %s, which the history lacks; add that release, or name the nearest with --cluster-version", a.past.Version), nil
		}
	default:
		if a.current, err = a.guessRelease(); err != nil {
			return "", err
		}
		if a.current == "" {
			return "the cluster has none of the history's objects; " + a.whereElse(), nil
		}
		a.notice(fmt.Sprintf("The cluster records no version. Its objects match release %s best; if that is wrong, pass --cluster-version.", a.current))
	}
	return "", nil
}

// route returns the releases that the cluster went through, or nil if every birth must be tried.
func (a *auditor) route() []string {
	if !a.past.bornKnown {
		return nil
	}
	var route []string
	whole := true
	for _, entry := range slices.Backward(a.past.History) {
		release := a.releaseOf(entry.Version)
		switch {
		case a.past.tool == helm && entry.State != "Completed":
		case release == "":
			a.unknown("residue from release "+entry.Version, "the cluster went through it and the history lacks it")
		case len(route) > 0 && a.position(release) < a.position(route[len(route)-1]), a.position(release) > a.position(a.current):
			whole = false // a rollback, which is not replayed
		default:
			route = append(route, release)
		}
	}
	if !whole || a.releaseOf(a.past.BornIn) == "" {
		return nil
	}
	return slices.Compact(append(route, a.current))
}
