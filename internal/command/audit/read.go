package audit

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/snapshot"
	"github.com/vestige-k8s/vestige/internal/sim/scenario"
)

// Reader reads a live cluster or a dump.
type Reader func(snapshot.Options) (*snapshot.Snapshot, error)

// Read calls read once, for all that Run needs; only, unless it is "", limits it to that namespace and the history's.
// With a history it sets o.Scenario, under the name, namespace and apply method that Helm recorded.
func Read(ctx context.Context, read Reader, h *history.History, only string, o *Options) (*snapshot.Snapshot, error) {
	if h == nil {
		s, err := read(snapshot.Options{Namespaces: namespacesOf(nil, only)})
		if err == nil && only != "" && s.Lacks(only) {
			return nil, fmt.Errorf("--namespace: there is no namespace %q here; check the name, or leave the flag out to audit them all", only)
		}
		return s, err
	}
	keep, err := o.prepare(ctx, h, only)
	if err != nil {
		return nil, err
	}
	if newest(h).ChartName != "" || o.Release.Name != "" {
		keep.Revise = func(records *snapshot.Snapshot) (snapshot.Options, error) {
			if !o.followHelm(records, keep.Whole) {
				return keep, nil
			}
			return o.prepare(ctx, h, only)
		}
	}
	return read(keep)
}

// prepare makes the scenario, and returns what a snapshot must keep for it. The audit plans its own routes.
func (o *Options) prepare(ctx context.Context, h *history.History, only string) (keep snapshot.Options, err error) {
	options := o.Replay
	options.To, options.Born = "", nil
	if o.Scenario, err = scenario.New(ctx, h, options); err != nil {
		return keep, err
	}
	keep.Whole, err = Wanted(o.Scenario)
	if err == nil && o.Replay.To != "" {
		keep.WholeKinds, err = changingKinds(o.Scenario)
	}
	keep.Namespaces = namespacesOf(keep.Whole, only)
	return keep, err
}

// followHelm takes over how Helm installed the history, and reports whether that changes the scenario.
func (o *Options) followHelm(records *snapshot.Snapshot, shipped map[object.ID]string) (changed bool) {
	p, _ := newAuditor(records, *o).pick(pasts(records), func(id object.ID) bool { return shipped[id] != "" })
	if p.tool != helm {
		return false
	}
	if p.serverSide && len(o.Replay.Appliers) == 0 {
		o.Replay.Appliers, changed = []string{"helm4"}, true
	}
	if p.namespace != o.Scenario.Namespace || p.name != o.Scenario.Name {
		o.Replay.Namespace, o.Replay.ReleaseName, o.Release, changed = p.namespace, p.name, Release{p.namespace, p.name}, true
	}
	return changed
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
