package scenario

import (
	"slices"

	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/applier"
)

// Apply takes one object through the operation: the tool applies its manifests, then the operator its operands.
// Where either keeps reconciling there is a second pass, if changed says that the first may have changed the object.
func (o *Operation) Apply(api applier.API, step applier.Step, changed func() bool) (applier.Memory, error) {
	regular, operands := step.Manifests, []history.Manifest(nil)
	if i := slices.IndexFunc(regular, func(m history.Manifest) bool { return m.Role == history.Operand }); i >= 0 && o.Operator != nil {
		regular, operands = regular[:i], regular[i:]
	}
	pass := func() (err error) {
		if len(regular) > 0 || len(operands) == 0 {
			step.Manifests = regular
			step.Memory, err = o.Tool.Apply(api, step)
		}
		if len(operands) > 0 && err == nil {
			step.Manifests = operands
			step.Memory, err = o.Operator.Apply(api, step)
		}
		return err
	}
	err := pass()
	if err == nil && (o.Tool.Traits().Reconciles || len(operands) > 0) && changed() {
		err = pass()
	}
	return step.Memory, err
}

// Recreatable reports whether a route goes on past a refusal by deleting the object and creating it again.
func Recreatable(id object.ID) bool { return !id.HoldsData() || id.IsNamespace() }
