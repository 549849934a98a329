package audit

import (
	"cmp"
	"slices"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/schema"
	"github.com/vestige-k8s/vestige/internal/core/snapshot"
	"github.com/vestige-k8s/vestige/internal/sim/applier"
	helmtool "github.com/vestige-k8s/vestige/internal/sim/applier/helm"
	"github.com/vestige-k8s/vestige/internal/sim/replay"
	"github.com/vestige-k8s/vestige/internal/sim/scenario"
)

// helmRelease is one Helm release, as its records have it. It is not safe for concurrent use.
type helmRelease struct {
	// revisions are those since the last install, newest first.
	revisions snapshot.HelmRelease
	// site has the release's name and place, and no operations.
	site scenario.Scenario
	// deployed is the last revision that succeeded, and attempts are the failed or pending ones since.
	deployed *revision
	attempts []*revision
	// takenOver means that vestige apply keeps a release of the same name.
	takenOver bool
	// err is set if one of these cannot be read.
	err error

	// chart is what --history adds, or nil.
	chart *chartHistory
	// next is the upgrade to look ahead to, or nil.
	next *nextRevision
	// replay is nil until a difference needs the older revisions.
	replay *recordedReplay
}

// revision is a record with its manifests.
type revision struct {
	snapshot.HelmRevision
	manifests []history.Manifest
	shipped   shipped
}

// recordedReplay is a release's records as a scenario.
type recordedReplay struct {
	engine *replay.Engine
	// route has the older births of --history, and then each revision that can be read. Of these, births can be the install.
	route  scenario.Route
	births int
	// deployed is the index in route of the revision that Helm upgrades from.
	deployed int
}

func newHelmRelease(revisions snapshot.HelmRelease, server snapshot.Server) *helmRelease {
	r := &helmRelease{revisions: revisions.SinceInstall()}
	r.site = scenario.Scenario{Name: revisions[0].Release, Namespace: revisions[0].Namespace, ClusterScoped: server.ClusterScoped}
	if revisions[0].Uninstalled {
		return r
	}
	current := r.revisions.Current()
	// With none deployed, Helm upgrades from the newest.
	deployed := len(current) - 1
	if !current[deployed].Succeeded() {
		deployed = 0
	}
	for i, record := range current {
		read, err := r.read(record)
		r.err = cmp.Or(r.err, err)
		if i == deployed {
			r.deployed = read
		} else {
			r.attempts = append(r.attempts, read)
		}
	}
	return r
}

func (r *helmRelease) read(record snapshot.HelmRevision) (*revision, error) {
	manifests, err := record.Manifests()
	return &revision{HelmRevision: record, manifests: manifests, shipped: r.place(manifests)}, err
}

// place sorts manifests by their object, in the namespace that Helm would give it.
func (r *helmRelease) place(manifests []history.Manifest) shipped {
	var scopes schema.Scopes
	for _, m := range manifests {
		scopes.Learn(m.Object)
	}
	placed := shipped{}
	for _, m := range manifests {
		m.Object = r.site.Place(&scopes, history.Chart, m.Object)
		placed[m.Object.ID()] = append(placed[m.Object.ID()], m)
	}
	return placed
}

func (r *helmRelease) id() object.ID { return history.ReleaseID(r.site.Namespace, r.site.Name) }

// base returns the revision that helm upgrade starts from, or nil. After a failed rollback none counts as deployed, and that is the newest.
func (r *helmRelease) base() *revision {
	if len(r.attempts) > 0 && r.deployed.Status != "deployed" && r.attempts[0].Number > r.deployed.Number {
		return r.attempts[0]
	}
	return r.deployed
}

// sinceBase returns the base and the revisions after it, oldest first.
func (r *helmRelease) sinceBase() []*revision {
	since := slices.DeleteFunc(r.current(), func(rev *revision) bool { return rev.Number < r.base().Number })
	slices.SortFunc(since, func(a, b *revision) int { return a.Number - b.Number })
	return since
}

// readable is false for a release that is uninstalled, too.
func (r *helmRelease) readable() bool { return r.deployed != nil && r.err == nil }

// current returns the revisions that the live objects may come from.
func (r *helmRelease) current() []*revision {
	if r.deployed == nil {
		return nil
	}
	return append([]*revision{r.deployed}, r.attempts...)
}

func (r *helmRelease) ships(id object.ID) bool {
	return slices.ContainsFunc(r.current(), func(rev *revision) bool { return len(rev.shipped[id]) > 0 })
}

// bornKnown reports whether the oldest record is the install.
func (r *helmRelease) bornKnown() bool { return helmPast(r.revisions).bornKnown }

func (r *helmRelease) row() finding.Install {
	p, newest := helmPast(r.revisions), r.revisions[0]
	return finding.Install{
		Name: newest.Release, Namespace: newest.Namespace, Tool: finding.Helm, Chart: newest.Chart, Version: p.Version, Status: newest.Status, BornIn: p.BornIn,
	}
}

// helm returns one of Helm's commands, aimed at where the records are.
func (r *helmRelease) helm(verb string, args ...string) string {
	newest := r.revisions[0]
	command := finding.Command(slices.Concat([]string{"helm", verb, newest.Release}, args, []string{"--namespace=" + newest.Storage})...)
	if newest.InConfigMap {
		return "HELM_DRIVER=configmap " + command
	}
	return command
}

func toolOf(record snapshot.HelmRevision) string {
	if record.ServerSide {
		return helmtool.V4
	}
	return helmtool.V3
}

// replayed returns the scenario of the records.
func (r *helmRelease) replayed(options scenario.Options) (*recordedReplay, error) {
	if r.replay != nil {
		return r.replay, nil
	}
	s, p := r.site, &recordedReplay{}
	s.History, s.ImageUsers = &history.History{}, options.ImageUsers
	var failure error
	add := func(op scenario.Operation, tool string) *scenario.Operation {
		s.History.Releases = append(s.History.Releases, op.Release)
		failure = cmp.Or(failure, s.Add(&op, tool, options))
		return &op
	}
	if r.chart != nil {
		for _, op := range r.chart.older {
			p.route = append(p.route, add(*op, toolOf(r.revisions[len(r.revisions)-1])))
		}
	}
	p.births = len(p.route) + 1
	for _, record := range slices.Backward(r.revisions) {
		op, err := r.operation(record)
		if err != nil {
			// An old revision that cannot be read only takes evidence away.
			continue
		}
		if record.Number == r.deployed.Number {
			p.deployed = len(p.route)
		}
		p.route = append(p.route, add(op, toolOf(record)))
	}
	if failure != nil {
		return nil, failure
	}
	engine, err := replay.New(&s)
	if err != nil {
		return nil, err
	}
	p.engine, r.replay = engine, p
	return p, nil
}

func (r *helmRelease) operation(record snapshot.HelmRevision) (op scenario.Operation, err error) {
	op.Release = &history.Release{Name: record.Version, Format: history.Chart, ChartName: record.Chart}
	current := r.current()
	if i := slices.IndexFunc(current, func(rev *revision) bool { return rev.Number == record.Number }); i >= 0 {
		op.Manifests = current[i].manifests
	} else {
		op.Manifests, err = record.Manifests()
	}
	if r.chart != nil {
		op.Manifests = slices.Concat(r.chart.crds[record.Number], op.Manifests)
	}
	op.Failed = !record.Succeeded()
	if record.Rollback {
		op.Verb = applier.Rollback
	}
	return op, err
}

// routesTo leads from each possible birth through the records to the last operation.
func (p *recordedReplay) routesTo(route scenario.Route) *scenario.Routes {
	routes := scenario.Along(route)
	routes.Births = route[:p.births]
	if p.births > 2 {
		direct := scenario.Along(route).Graphs[0]
		for _, birth := range route[:p.births-1] {
			direct.Next[birth] = route[p.births-1 : p.births]
		}
		routes.Graphs = append(routes.Graphs, direct)
	}
	return routes
}
