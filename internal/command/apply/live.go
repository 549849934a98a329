package apply

import (
	"maps"
	"slices"

	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/report/mask"
)

// Live returns the objects as Prepare read them, in no order.
func (r *Runner) Live() []object.Object { return slices.Collect(maps.Values(r.live)) }

// masked makes a message fit for the record, which is read later by commands that do not know the values.
func (r *Runner) masked(message string) string {
	var m mask.Mask
	m.AddCluster(r.Live()...)
	return mask.Apply(&m, message)
}
