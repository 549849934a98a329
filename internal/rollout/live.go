package rollout

import (
	"maps"
	"slices"

	"github.com/vestige-k8s/vestige/internal/object"
)

// Live returns the objects as Prepare read them, in no order.
func (r *Rollout) Live() []object.Object { return slices.Collect(maps.Values(r.live)) }
