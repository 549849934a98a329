package fixcluster

import (
	"context"
	"fmt"
	"slices"

	"github.com/vestige-k8s/vestige/internal/check/rule"
	"github.com/vestige-k8s/vestige/internal/cluster/kube"
	"github.com/vestige-k8s/vestige/internal/cluster/live"
	"github.com/vestige-k8s/vestige/internal/command/audit"
	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/record"
	"github.com/vestige-k8s/vestige/internal/core/schema"
	"github.com/vestige-k8s/vestige/internal/core/snapshot"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver"
	"github.com/vestige-k8s/vestige/internal/sim/applier/cvo"
	"github.com/vestige-k8s/vestige/internal/sim/removal"
)

// evidence is what the cluster and the history give to the proof for a removal.
type evidence struct {
	audit.Install
	objects object.Set
	model   apiserver.Server
	scopes  schema.Scopes

	// renderings are the history's releases up to the cluster's, unless Helm's records take their place.
	renderings []rendering
	// current is the history's release that the cluster is at, and unread says why it may not be what the cluster got.
	current map[object.ID][]history.Manifest
	unread  string
	// stored holds every revision of the Helm release.
	stored    snapshot.Stored
	otherHelm func(object.ID) string
	inventory map[object.ID]record.Item
	isApplier func(manager string) bool
}

// orphanage holds what a snapshot leaves out and a deletion depends on.
type orphanage struct {
	// orphans are whole, with a Secret's values, and dependents is by namespace.
	orphans    object.Set
	dependents map[string]removal.Dependents
}

type rendering struct {
	manifests map[object.ID][]history.Manifest
	onRoute   bool
}

func gather(audited *audit.Subject, s *snapshot.Snapshot) *evidence {
	e := &evidence{Install: audited.Install, objects: s.Objects, inventory: map[object.ID]record.Item{}}
	if audited.Engine == nil {
		return e
	}
	at, operations := audited.Current, audited.Engine.Scenario().Operations
	e.current = audited.Engine.Shipped(at)
	valuesKnown := at.Format != history.Chart || len(at.Values) > 0
	switch {
	case e.Now != nil:
		// A revision that cannot be read only takes evidence away.
		e.stored, _ = e.Helm.Stored()
		valuesKnown = valuesKnown || len(e.Helm[0].Values()) == 0
	case len(at.Unread) > 0:
		e.unread = fmt.Sprintf("%s of release %s was not read, and may ship it", at.Unread[0].File, audited.Current)
	case !valuesKnown:
		e.unread = "Helm has no record of the values that this cluster uses; give them with --values"
	}
	for _, op := range operations[:slices.Index(operations, at)+1] {
		if op.Format == history.Chart && (!valuesKnown || e.Now != nil && e.Helm.Whole()) {
			continue
		}
		e.renderings = append(e.renderings, rendering{audited.Engine.Shipped(op), slices.Contains(e.Route, op.Name)})
	}
	for _, item := range e.Inventory {
		e.inventory[item.ID] = item
	}
	var shipped []object.Object
	for id, manifests := range e.current {
		e.scopes.Learn(history.Last(manifests).Object)
		if o := e.objects[id]; o != nil {
			shipped = append(shipped, o)
		}
	}
	e.isApplier, e.otherHelm = removal.Appliers(shipped, e.pastOf), s.OtherHelm(e.HelmNames)
	return e
}

func (e *orphanage) read(ctx context.Context, client *kube.Client, audited *audit.Result) (err error) {
	var targets []kube.Target
	var collector live.Collector
	e.dependents = map[string]removal.Dependents{}
	for _, f := range audited.Report.Findings {
		if f.Rule != rule.Residue || f.Type != finding.Orphan || f.HoldsData() {
			continue
		}
		targets = append(targets, kube.TargetOf(audited.Snapshot.Objects[f.ID]))
		if e.dependents[f.Namespace], err = collector.Dependents(ctx, client, f.Namespace); err != nil {
			return err
		}
	}
	if e.orphans, err = client.GetAll(ctx, targets); err != nil {
		return fmt.Errorf("reading the orphans: %w", err)
	}
	return nil
}

// pastOf gathers what the releases shipped of a live object.
func (e *evidence) pastOf(o object.Object) *removal.Past {
	id := o.ID()
	past := &removal.Past{Manager: e.Manager, IsApplier: e.isApplier, Shape: schema.ShapeOf(o, e.crdOf(id)), Unread: e.unread}
	var last object.Object
	add := func(written object.Object, recorded bool) {
		past.Recorded = past.Recorded || recorded
		if !object.Equal(last, written) {
			past.Versions, last = append(past.Versions, removal.NewVersion(&e.model, id, o.APIVersion(), written, e.crdOf(id))), written
		}
	}
	for _, r := range e.renderings {
		for _, m := range r.manifests[id] {
			if e.Route == nil || r.onRoute || removal.WasLastApplied(o, m.Object) {
				add(m.Object, r.onRoute)
			}
		}
	}
	for _, written := range e.stored.Of(id) {
		add(written, true)
	}
	if synced := audit.LastSynced(o); e.Synced && synced != nil {
		past.Current = []object.Object{synced}
	} else if e.Now != nil {
		past.Current = e.Now.Of(id)
	} else {
		for _, m := range e.current[id] {
			if m.Object.Annotation(cvo.DeleteAnnotation) != "true" {
				past.Current = append(past.Current, m.Object)
			}
		}
	}
	if applied := removal.Applied(o, e.Manager); applied != nil {
		past.Applied = removal.NewVersion(&e.model, id, o.APIVersion(), applied, e.crdOf(id)).Stored
		// A stamp shows that the last apply shipped the object, whatever the history says.
		if e.inventory[id].Stamp != "" {
			past.Current = append(past.Current, applied)
		}
	}
	past.Remember(e.inventory[id])
	return past
}

// crdOf returns a custom resource's definition if the history ships it; a snapshot keeps no other whole.
func (e *evidence) crdOf(id object.ID) object.Object {
	crd, _ := e.scopes.CRD(id)
	return e.objects[crd]
}

func (e *evidence) whyKeepOrphan(f *finding.Finding, from *orphanage) string {
	o := from.orphans[f.ID]
	item, listed := e.inventory[f.ID]
	return e.pastOf(o).WhyKeepObject(removal.Orphan{
		Live: o, Listed: listed && item.UID == o.Text("metadata", "uid"), Helm: e.HelmNames, OtherHelm: e.otherHelm(f.ID),
		Adoptable: f.Uncertain, Dependents: from.dependents[f.Namespace],
	})
}
