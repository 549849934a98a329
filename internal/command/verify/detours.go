package verify

import (
	"context"
	"errors"
	"slices"

	"helm.sh/helm/v4/pkg/action"
	helmkube "helm.sh/helm/v4/pkg/kube"

	"github.com/vestige-k8s/vestige/internal/sim/apiserver"
	"github.com/vestige-k8s/vestige/internal/sim/scenario"
)

var errPlanned = errors.New("the route has this operation fail")

// failing is Helm's client in an operation that fails after its writes, and so deletes nothing.
type failing struct{ helmkube.Interface }

func (f failing) Update(originals, targets helmkube.ResourceList, options ...helmkube.ClientUpdateOption) (*helmkube.Result, error) {
	result, err := f.Interface.Update(originals.Intersect(targets), targets, options...)
	return result, errors.Join(err, errPlanned)
}

// rollBack runs `helm rollback` to the first revision, which is where a route's rollback leads.
func (r *run) rollBack(ctx context.Context, config *action.Configuration, op *scenario.Operation) error {
	rollback := action.NewRollback(config)
	rollback.Version, rollback.WaitStrategy, rollback.ServerSideApply = 1, helmkube.HookOnlyStrategy, "auto"
	if !op.Tool.Traits().ServerSide {
		rollback.ServerSideApply = "false"
		outcome, err := r.engine.Cluster(ctx, r.operations[:slices.Index(r.operations, op)+1]...)
		if err != nil {
			return err
		}
		for _, refused := range outcome.Refusals {
			if refused.At == op.Name && refused.Reason == apiserver.NotAdoptable {
				r.trial.faults[refused.ID] = errors.New("only Helm 3 refuses this rollback, and vestige has Helm 4's code")
			}
		}
	}
	revisions, err := config.Releases.History(r.helmRelease)
	if err != nil {
		return err
	}
	if err = rollback.Run(r.helmRelease); err != nil {
		// A rollback starts from the newest revision, even a refused one. The replay has users clear the way first.
		_, _ = config.Releases.Delete(r.helmRelease, len(revisions)+1)
	}
	return err
}
