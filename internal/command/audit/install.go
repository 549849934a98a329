package audit

import (
	"cmp"
	"slices"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/ownership"
	"github.com/vestige-k8s/vestige/internal/core/record"
	"github.com/vestige-k8s/vestige/internal/core/snapshot"
	"github.com/vestige-k8s/vestige/internal/sim/removal"
	"github.com/vestige-k8s/vestige/internal/sim/replay"
	"github.com/vestige-k8s/vestige/internal/sim/scenario"
)

// Install is what the cluster records of the audited release.
type Install struct {
	// Route holds the history's releases that the cluster went through; nil if its birth is not known.
	Route []string
	// Manager and Inventory are those of vestige apply.
	Manager   string
	Inventory []record.Item
	// HelmNames holds what Helm may call the release, and Helm its revisions.
	HelmNames []string
	Helm      snapshot.HelmRelease
	// Now is what Helm ships at present; nil if no record tells.
	Now *snapshot.Stored
	// Synced means that another tool has taken over from Helm, and each object tells what that ships.
	Synced bool
}

// Subject is one installed thing, with the evidence for its repair.
type Subject struct {
	// Engine replays its history or records, and Current is the release that it is at. Engine is nil if there is neither.
	Engine  *replay.Engine
	Current *scenario.Operation
	Install Install
}

// SubjectOf returns what a finding is about. Findings of one install get the same pointer.
func (r *Result) SubjectOf(f *finding.Finding) (*Subject, error) {
	in := r.foundBy[f.Key]
	if in == nil && r.Engine == nil {
		in = r.claimed[f.ID]
	}
	if in == nil || cmp.Or(in.helm, in.former) == nil || !cmp.Or(in.helm, in.former).readable() {
		return &r.Subject, nil
	}
	if in.subject != nil {
		return in.subject, nil
	}
	release := cmp.Or(in.helm, in.former)
	p, err := release.replayed(r.replay)
	if err != nil {
		return nil, err
	}
	now, err := release.revisions.Current().Stored()
	in.subject = &Subject{p.engine, p.route[p.deployed], Install{HelmNames: []string{release.revisions.Name()}, Helm: release.revisions, Now: &now, Synced: in.helm == nil}}
	return in.subject, err
}

// LastSynced returns what Argo CD, Flux or vestige apply last applied to an object, or nil.
func LastSynced(live object.Object) object.Object {
	mark, _ := ownership.SyncMark(live)
	manifest, _ := applied(live, mark)
	return manifest
}

// findInstall needs the cluster's release, and so the history's engine.
func (a *auditor) findInstall() Install {
	if a.engine == nil {
		return Install{}
	}
	in := Install{Route: a.knownRoute(), Inventory: a.past.inventory, Helm: a.past.revisions}
	if a.past.tool == vestigeApply {
		in.Manager = removal.Manager(a.past.namespace, a.past.name)
	}
	s := a.options.Scenario
	in.HelmNames = []string{cmp.Or(a.past.namespace, s.Namespace) + "/" + cmp.Or(a.past.name, s.Name)}
	// Another tool may have upgraded it since Helm did.
	if recorded := a.releaseOf(a.past.Version); len(in.Helm) == 0 || a.options.handedOver || recorded != "" && recorded != a.current.Name {
		return in
	}
	if now, err := in.Helm.Current().Stored(); err == nil {
		in.Now = &now
	}
	return in
}

// knownRoute also has what a failed upgrade or a rollback went through, which a replay leaves out.
func (a *auditor) knownRoute() []string {
	h := a.history
	if born := a.options.Replay.Born; len(born) > 0 {
		first, index := len(h.Releases), history.NewIndex(h.Names())
		for _, version := range born {
			first = min(first, max(index.Find(version), 0))
		}
		return h.Names()[first:]
	}
	if !a.past.bornKnown {
		return nil
	}
	route := []string{a.current.Name}
	for _, entry := range a.past.History {
		route = append(route, a.releaseOf(entry.Version))
	}
	return route
}

// ships reports whether Helm's record has what a replay, perhaps with other values than the cluster's, took for residue.
func (in Install) ships(f *finding.Finding) bool {
	if in.Now == nil {
		return false
	}
	return slices.ContainsFunc(in.Now.Of(f.ID), func(o object.Object) bool {
		return f.Type == finding.Orphan || f.Type == finding.LeftoverField && o.Has(f.Path)
	})
}
