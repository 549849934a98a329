package audit

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/snapshot"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver/builtin"
	"github.com/vestige-k8s/vestige/internal/sim/removal"
	"github.com/vestige-k8s/vestige/internal/sim/scenario"
	"github.com/vestige-k8s/vestige/internal/source/chart"
)

// nextRevision is what helm upgrade would render for one release, on this cluster.
type nextRevision struct {
	// op has the chart and the values after Helm's rules for reusing them.
	op *scenario.Operation
	// rendering is nil if the chart does not render, as err then says.
	rendering *history.Rendering
	err       error
	shipped   shipped
	// lookups are those that the templates made, and unanswered those that the cluster or the dump did not settle.
	lookups    []object.ID
	unanswered []finding.Unread
}

// planNext renders the upgrade to a chart, and adds the objects that it concerns to those that are kept.
func (o *Options) planNext(ctx context.Context, keep *snapshot.Options, r *helmRelease, target *history.Release, server snapshot.Server) error {
	var installed chart.Installed
	flags := o.Upgrade
	flags.ReuseValues = o.Replay.ReuseValues
	if base := r.base(); base != nil {
		installed = chart.Installed{Values: base.Values(), Defaults: base.Defaults()}
		o.Mask.AddValues(installed.Values)
	}
	release, values, err := chart.ForUpgrade(target, o.Replay.Values, installed, flags)
	if err != nil {
		return err
	}
	kubeVersion, err := o.kubeVersion()
	if err != nil {
		return err
	}
	r.site.APIVersions = slices.Concat(server.APIVersions(), o.Replay.APIVersions)
	r.next = &nextRevision{op: &scenario.Operation{Release: release, Values: values, KubeVersion: cmp.Or(kubeVersion, server.KubeVersion)}}
	r.renderNext(func(query object.ID) ([]object.Object, error) {
		// A dump's objects are read later, and then the chart is rendered again.
		if o.Lookup == nil {
			return r.stored(query), nil
		}
		found, err := o.Lookup(ctx, query)
		o.hideLookedUp(found)
		return found, err
	})
	if errors.Is(r.next.err, history.ErrNoDependency) {
		return fmt.Errorf("the upgrade of %s to %s: %w", r.site.Name, target.Name, release.Locate(r.next.err))
	}
	r.keepNext(keep, o.Lookup == nil)
	return ctx.Err()
}

func (o *Options) hideLookedUp(found []object.Object) {
	o.Mask.AddCluster(found...)
	for _, secret := range found {
		for key, text := range secret.TextMap("data") {
			if plain, err := base64.StdEncoding.DecodeString(text); err == nil && secret.ID().IsSecret() && !snapshot.IsHelmRecord(secret) {
				o.Mask.AddValues(map[string]any{key: []any{text, string(plain)}})
				o.Mask.AddSecrets(string(plain))
			}
		}
	}
}

func (r *helmRelease) renderNext(lookup func(object.ID) ([]object.Object, error)) {
	n := r.next
	env := r.site.Env(n.op)
	n.lookups, n.unanswered, n.shipped = nil, nil, nil
	env.Upgrade, env.Lookup = r.deployed != nil, func(query object.ID) []object.Object {
		found, err := lookup(query)
		n.lookups = append(n.lookups, query)
		if err != nil {
			n.unanswered = append(n.unanswered, finding.Unread{What: query.String() + ", which the chart looks up", Why: err.Error()})
		}
		return found
	}
	n.rendering, n.err = nil, chart.Of(n.op.Release).CheckKubeVersion(n.op.KubeVersion)
	if n.err == nil {
		n.rendering, n.err = n.op.Render(env)
	}
	if n.err == nil {
		n.shipped = r.place(n.rendering.Manifests)
	}
}

// stored returns the objects of the installed revision that a lookup finds, as a server would store them.
func (r *helmRelease) stored(query object.ID) (found []object.Object) {
	if r.base() == nil {
		return nil
	}
	all := r.base().shipped
	for _, id := range slices.SortedFunc(maps.Keys(all), object.ID.Compare) {
		if written := history.Last(all[id]).Object; history.LookupFinds(query, id) {
			found = append(found, removal.NewVersion(&apiserver.Server{}, id, written.APIVersion(), written, nil).Stored)
		}
	}
	return found
}

// lookupInDump takes what a dump lacks from the stored manifest.
func (a *auditor) lookupInDump(r *helmRelease, query object.ID) (found []object.Object, err error) {
	stored := r.stored(query)
	for _, id := range a.snapshot.Objects.IDs() {
		if history.LookupFinds(query, id) {
			found = append(found, a.snapshot.WithSecretValues(a.snapshot.Objects[id], stored...))
		}
	}
	switch {
	case len(found) > 0 || a.snapshot.Gone(query):
		return found, nil
	case len(stored) > 0 || query.IsCRD() && query.Name == "":
		return stored, nil
	}
	return nil, errors.New("the dump does not hold it, so it is taken not to exist")
}

// keepNext also keeps users' resources of each CRD that the upgrade may change.
func (r *helmRelease) keepNext(keep *snapshot.Options, isDump bool) {
	keepShipped(keep, r.next.shipped)
	for _, query := range r.next.lookups {
		if isDump && query.Name != "" {
			keep.Whole[query] = cmp.Or(keep.Whole[query], "")
		}
	}
	for id, manifests := range r.next.shipped {
		spec := history.Last(manifests).Object.Map("spec")
		if id.IsCRD() && (r.base() == nil || !object.Equal(spec, history.Last(r.base().shipped[id]).Object.Map("spec"))) {
			keep.WholeKinds[schema.GroupKind{Group: spec.Text("group"), Kind: spec.Text("names", "kind")}] = true
		}
	}
}

func keepShipped(keep *snapshot.Options, all shipped) {
	for id, manifests := range all {
		if id.Name != "" {
			keep.Whole[id] = cmp.Or(keep.Whole[id], history.Last(manifests).Object.APIVersion())
		}
		if builtin.Lookup(manifests[0].Object.GVK()) == nil {
			keep.Schemas[id.Group] = true
		}
	}
}
