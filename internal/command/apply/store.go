package apply

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/vestige-k8s/vestige/internal/cluster/kube"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/record"
)

const recordManager = "vestige"

// openRecord decodes the stored record, fetching the parts of its inventory if it has any.
func (r *Runner) openRecord(ctx context.Context) (*record.Record, error) {
	var parts []object.Object
	for _, id := range record.Parts(r.stored) {
		part, err := r.cluster.Client().Get(ctx, kube.Target{ID: id})
		if err != nil {
			return nil, fmt.Errorf("reading the release's record: %w", err)
		}
		parts = append(parts, part)
	}
	return record.Read(r.stored, parts...)
}

// checkInventory blocks an apply that could write its objects and then not record them.
func (r *Runner) checkInventory(context.Context) error {
	if err := record.CheckSize(r.inventoryNow()); err != nil {
		r.block(object.ID{}, err.Error())
	}
	return nil
}

// refreshInventory follows an apply that changed nothing. Only the stamps are at stake, so another apply's record may win.
func (r *run) refreshInventory(ctx context.Context) error {
	inventory := r.runner.inventoryNow()
	if reflect.DeepEqual(inventory, r.runner.record.Inventory) {
		return nil
	}
	r.runner.record.Inventory = inventory
	configMap, parts, err := r.runner.record.ConfigMaps()
	switch {
	case err != nil:
		return err
	case len(parts) > 0 || len(r.parts) > 0:
		// Without the Lease, this could delete parts that another apply is about to name.
		err = r.holdLease(ctx, r.save)
	default:
		configMap = configMap.With(r.runner.stored.Text("metadata", "resourceVersion"), "metadata", "resourceVersion")
		_, err = r.runner.cluster.Client().ForceApply(ctx, configMap, kube.Write{Manager: recordManager})
	}
	if err != nil && !apierrors.IsConflict(err) && !errors.Is(err, errOvertaken) {
		return fmt.Errorf("writing the release's record: %w", err)
	}
	return nil
}

func (r *run) save(ctx context.Context) error {
	return r.progress.retry(ctx, "record", r.runner.recordTarget().ID, r.write)
}

// write stores the record. The Lease must be held.
func (r *run) write(ctx context.Context) error {
	configMap, parts, err := r.runner.record.ConfigMaps()
	if err != nil {
		return finalError(err.Error())
	}
	named := record.Parts(configMap)
	if slices.Equal(named, r.parts) {
		parts = nil
	}
	for _, o := range append(parts, configMap) {
		if _, err := r.runner.cluster.Client().ForceApply(ctx, o, kube.Write{Manager: recordManager}); err != nil {
			return err
		}
	}
	if slices.Equal(named, r.parts) {
		return nil
	}
	r.parts = named
	// A part that stays does no harm, and goes when the parts next change.
	_ = r.deleteUnusedParts(ctx)
	return nil
}

// deleteUnusedParts goes by the label, and so also finds those of an apply that was killed.
func (r *run) deleteUnusedParts(ctx context.Context) error {
	api := r.runner.cluster.Client()
	var unused []object.Object
	query := kube.Query{Namespace: r.runner.record.Namespace, Labels: record.Label + "=" + r.runner.record.Name, MetadataOnly: true}
	err := api.ListKind(ctx, r.runner.recordTarget(), query, func(o object.Object) {
		if record.IsPart(o) && !slices.Contains(r.parts, o.ID()) {
			unused = append(unused, o)
		}
	})
	for _, part := range unused {
		err = errors.Join(err, api.Delete(ctx, part, kube.Write{}))
	}
	return err
}
