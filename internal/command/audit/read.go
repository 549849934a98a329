package audit

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/ownership"
	"github.com/vestige-k8s/vestige/internal/core/record"
	"github.com/vestige-k8s/vestige/internal/core/snapshot"
	"github.com/vestige-k8s/vestige/internal/sim/scenario"
)

// Reader reads a live cluster or a dump.
type Reader func(snapshot.Options) (*snapshot.Snapshot, error)

// Read reads all that Run needs, and completes the options. The release records come first, and say which versions
// of the sources to read and which objects to keep whole. Only, unless it is "", limits it to that namespace and the history's.
func Read(ctx context.Context, read Reader, sources Sources, only string, o *Options) (*snapshot.Snapshot, error) {
	given := *o
	var histories []openedHistory
	keep := snapshot.Options{Namespaces: namespacesOf(nil, only)}
	keep.Revise = func(records *snapshot.Snapshot) (revised snapshot.Options, err error) {
		*o = given
		o.only = only
		o.findReleases(records)
		if histories, err = o.histories(sources); err != nil {
			return revised, err
		}
		return o.plan(ctx, records, histories)
	}
	s, err := read(keep)
	if err == nil {
		keep.RecordNamespaces = o.recordsElsewhere(s)
		if len(keep.RecordNamespaces) > 0 {
			s, err = read(keep)
		}
	}
	switch {
	case err != nil:
		return nil, err
	case histories == nil && only != "" && s.Lacks(only) && len(o.releases) == 0:
		return nil, fmt.Errorf("--namespace: there is no namespace %q here; check the name, or leave the flag out to audit them all", only)
	}
	o.Mask.AddCluster(slices.Collect(maps.Values(s.Objects))...)
	if histories == nil {
		return s, nil
	}
	return s, o.followWriter(ctx, s, sources, histories)
}

func (o *Options) findReleases(records *snapshot.Snapshot) {
	for _, revisions := range records.HelmReleases() {
		r := newHelmRelease(revisions, records.Server)
		r.takenOver = slices.ContainsFunc(records.Records, func(ours *record.Record) bool { return ours.Namespace+"/"+ours.Name == revisions.Name() })
		o.releases = append(o.releases, r)
	}
}

// recordsElsewhere returns the namespaces in which Flux keeps the records of the one namespace's releases.
func (o *Options) recordsElsewhere(s *snapshot.Snapshot) []string {
	elsewhere := map[string]bool{}
	for _, live := range s.Objects {
		namespace := ownership.FluxNamespace(live)
		if !s.Live || namespace == "" || namespace == o.only {
			continue
		}
		mark, stamped := ownership.HelmMark(live)
		if stamped && mark.Namespace == o.only && !slices.ContainsFunc(o.releases, func(r *helmRelease) bool { return r.site.Name == mark.Name }) {
			elsewhere[namespace] = true
		}
	}
	return slices.Sorted(maps.Keys(elsewhere))
}

// plan gives each history to its releases, and returns what a snapshot must keep.
func (o *Options) plan(ctx context.Context, records *snapshot.Snapshot, histories []openedHistory) (keep snapshot.Options, err error) {
	keep = newKeep()
	anyTarget := slices.ContainsFunc(histories, func(h openedHistory) bool { return o.hasTarget(h.History) })
	for _, h := range histories {
		releases := o.releasesOf(h.History)
		if len(releases) == 0 {
			o.followHelm(records, h.History)
			if err := o.prepare(ctx, h.History); err != nil {
				return keep, err
			}
			if err := o.keepFor(&keep, o.Scenario); err != nil {
				return keep, err
			}
		}
		for _, r := range releases {
			looksAhead := o.looksAhead() && (o.hasTarget(h.History) || !anyTarget)
			o.addChart(r, h.History, records.Server, looksAhead)
			if err := o.keepFor(&keep, r.chart.rendered); err != nil {
				return keep, err
			}
			if !looksAhead {
				continue
			}
			to, err := h.Find(o.Replay.To)
			if err != nil {
				return keep, fmt.Errorf("--to: %w", err)
			}
			if err := o.planNext(ctx, &keep, r, h.Releases[to], records.Server); err != nil {
				return keep, err
			}
		}
	}
	o.keepReleases(&keep)
	return keep, nil
}

func newKeep() snapshot.Options {
	return snapshot.Options{Whole: map[object.ID]string{}, WholeKinds: map[schema.GroupKind]bool{}, Schemas: map[string]bool{}}
}

// keepReleases comes last, as it settles the namespaces.
func (o *Options) keepReleases(keep *snapshot.Options) {
	keep.Namespaces = namespacesOf(keep.Whole, o.only)
	for _, r := range o.releases {
		if o.only != "" && !slices.Contains(keep.Namespaces, r.site.Namespace) {
			keep.Namespaces = append(keep.Namespaces, r.site.Namespace)
		}
		for _, rev := range r.current() {
			keepShipped(keep, rev.shipped)
		}
	}
}

func (o *Options) keepFor(keep *snapshot.Options, s *scenario.Scenario) error {
	wanted, err := Wanted(s)
	maps.Copy(keep.Whole, wanted)
	if err != nil || !o.looksAhead() {
		return err
	}
	kinds, err := changingKinds(s)
	maps.Copy(keep.WholeKinds, kinds)
	return err
}

// prepare makes the scenario of a history that no Helm records stand for. The audit plans its own routes.
func (o *Options) prepare(ctx context.Context, h *history.History) (err error) {
	options := o.Replay
	options.To, options.Born = "", nil
	if o.Scenario, err = scenario.New(ctx, h, options); err != nil {
		return err
	}
	o.wanted, err = Wanted(o.Scenario)
	return err
}

// followHelm takes over the name, namespace, values and method with which Helm installed a history.
func (o *Options) followHelm(records *snapshot.Snapshot, h *history.History) {
	a := newAuditor(records, *o)
	a.history = h
	p, _ := a.pick(slices.DeleteFunc(pasts(records), func(p past) bool { return p.tool != helm }))
	if p.tool != helm {
		return
	}
	if p.serverSide && len(o.Replay.Appliers) == 0 && !o.handedOver {
		o.Replay.Appliers = []string{toolOf(p.revisions[0])}
	}
	if current := p.revisions.Current(); len(o.Replay.Values) == 0 {
		o.Replay.Values = history.Values(current[len(current)-1].Values())
		o.Mask.AddValues(o.Replay.Values)
	}
	o.Replay.Namespace, o.Replay.ReleaseName, o.Release = p.namespace, p.name, Release{p.namespace, p.name}
}

// followWriter replays a history with the tool that writes its objects now, if that is not the one that the records name.
func (o *Options) followWriter(ctx context.Context, s *snapshot.Snapshot, sources Sources, histories []openedHistory) error {
	a := newAuditor(s, *o)
	a.findInstalls()
	for _, in := range a.installs {
		var h *history.History
		switch r := in.former; {
		case in.helm != nil || len(in.objects) == 0 || len(o.Replay.Appliers) > 0 && o.Scenario != nil:
		case r != nil && r.chart != nil && o.Scenario == nil:
			i := slices.IndexFunc(histories, func(h openedHistory) bool { return h.History == r.chart.history })
			whole, err := sources.Open(histories[i].names, nil)
			if err != nil {
				return err
			}
			h, r.chart, r.next, o.handedOver, o.Release = whole, nil, nil, true, Release{r.site.Namespace, r.site.Name}
			o.followHelm(s, h)
		case o.Scenario != nil && in.record == nil && newest(o.Scenario.History).Format != history.Payload && a.writesMostOf(in):
			h, o.handedOver = o.Scenario.History, r != nil
		}
		if h != nil {
			o.applyWith(in, h)
			return o.prepare(ctx, h)
		}
	}
	return nil
}

func (a *auditor) writesMostOf(in *install) bool {
	written, present := 0, 0
	for id := range a.options.wanted {
		if a.snapshot.Objects[id] != nil && !id.IsCRD() {
			present++
		}
		if a.claimed[id] == in {
			written++
		}
	}
	return written > 0 && 2*written >= present
}

// applyWith has Helm apply the releases up to its last record, and the install's tool the later ones.
func (o *Options) applyWith(in *install, h *history.History) {
	if in.Tool == finding.VestigeApply {
		return
	}
	tool := string(in.Tool)
	if in.Tool == finding.Flux && newest(h).Format == history.Chart {
		// For a chart that name means helm-controller, and these objects are a Kustomization's.
		tool = "ssa:kustomize-controller"
	}
	o.Replay.Appliers, o.Replay.Prune = []string{tool}, o.Replay.Prune || in.prunes
	if in.former == nil {
		return
	}
	if last := history.NewIndex(h.Names()).Find(in.former.deployed.Version); last >= 0 && last+1 < len(h.Releases) {
		o.Replay.Appliers = []string{toolOf(in.former.deployed.HelmRevision), h.Releases[last+1].Name + "=" + tool}
	}
}

// hide tells the mask of what a release's records hold, so that no message quotes it.
func (o *Options) hide(r *helmRelease) {
	for _, record := range r.revisions {
		// An old revision that cannot be read has reached no message either.
		manifests, _ := record.Manifests()
		// The mask takes every leaf under data for private.
		o.Mask.AddCluster(append(history.Objects(manifests), object.Object{"data": map[string]any(record.Values())})...)
	}
}

// Scenarios returns what Read has rendered of the histories.
func (o *Options) Scenarios() (all []*scenario.Scenario) {
	if o.Scenario != nil {
		all = append(all, o.Scenario)
	}
	for _, r := range o.releases {
		if r.chart != nil {
			all = append(all, r.chart.rendered)
		}
	}
	return all
}

// Targets returns the charts that Read has looked ahead to, each as a scenario of its own.
func (o *Options) Targets() (all []*scenario.Scenario) {
	for _, r := range o.releases {
		if r.next != nil {
			s := r.site
			s.Operations = scenario.Route{r.next.op}
			all = append(all, &s)
		}
	}
	return all
}

// namespacesOf returns only and the namespaces of the wanted objects; nil stands for all.
func namespacesOf(wanted map[object.ID]string, only string) []string {
	if only == "" {
		return nil
	}
	namespaces := map[string]bool{only: true}
	for id := range wanted {
		if id.IsNamespace() {
			id.Namespace = id.Name
		}
		namespaces[cmp.Or(id.Namespace, only)] = true
	}
	return slices.Sorted(maps.Keys(namespaces))
}
