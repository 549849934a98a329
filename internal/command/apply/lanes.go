package apply

import (
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/vestige-k8s/vestige/internal/cluster/kube"
	"github.com/vestige-k8s/vestige/internal/command/apply/gate"
	"github.com/vestige-k8s/vestige/internal/command/apply/order"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sys/parallel"
)

// stages orders the release's objects, and then the dropped ones: first those that intercept
// requests, whose servers are about to go, and last those that contain others.
func (r *run) stages() []order.Stage {
	var items []order.Item
	var pruned [3][]object.ID
	for _, s := range r.runner.Plan.Steps {
		switch {
		case s.want != nil:
			items = append(items, order.Item{ID: s.ID, File: s.want.at.File, Needs: r.runner.needs(s.want.Target)})
		case s.Action != Delete:
		case order.Intercepts(s.ID):
			pruned[0] = append(pruned[0], s.ID)
		case s.IsNamespace() || s.IsCRD():
			pruned[2] = append(pruned[2], s.ID)
		default:
			pruned[1] = append(pruned[1], s.ID)
		}
	}
	stages := order.Stages(items)
	for _, ids := range pruned {
		stages = append(stages, order.Stage{{Name: "pruning", Parallel: true, IDs: ids}})
	}
	return stages
}

func (r *run) runStages(ctx context.Context) error {
	stages := r.stages()
	for _, lane := range slices.Concat(stages...) {
		r.progress.expect(lane.Name, len(lane.IDs))
	}
	for _, stage := range stages {
		lanes, ctx := errgroup.WithContext(ctx)
		for _, lane := range stage {
			lanes.Go(func() error { return r.runLane(ctx, lane) })
		}
		if err := lanes.Wait(); err != nil {
			return err
		}
	}
	return nil
}

// runLane waits for a CRD or ClusterOperator where it stands, and for workloads at
// the end, since what a workload needs in order to start may follow it.
func (r *run) runLane(ctx context.Context, lane order.Lane) error {
	var steps, gated []*Step
	for _, id := range lane.IDs {
		steps = append(steps, r.runner.steps[id])
	}
	do := func(ctx context.Context, s *Step) error {
		err := r.carryOut(ctx, lane.Name, s)
		if err == nil && !r.isGated(s) {
			r.pass(lane.Name, s)
		}
		return err
	}
	if lane.Parallel {
		if err := parallel.Each(ctx, kube.Parallelism, steps, do); err != nil {
			return err
		}
		return r.await(ctx, lane.Name, slices.DeleteFunc(steps, func(s *Step) bool { return !r.isGated(s) }))
	}
	for _, s := range steps {
		err := do(ctx, s)
		switch {
		case err != nil || !r.isGated(s):
		case s.IsCRD() || s.Action == Await:
			err = r.await(ctx, lane.Name, []*Step{s})
		default:
			gated = append(gated, s)
		}
		if err != nil {
			return err
		}
	}
	return r.await(ctx, lane.Name, gated)
}

func (r *run) pass(lane string, s *Step) {
	s.ran = s.live.Condition("Failed")["status"] != "True"
	r.progress.finish(lane, s.ID)
}

func (r *run) isGated(s *Step) bool {
	return s.want != nil && !s.want.deletes && gate.Covers(s.ID) && (s.IsCRD() || !r.runner.options.NoWait) && !r.runner.options.Cluster.Unmanaged(s.ID)
}

// await returns when every step's object is ready. It trusts what was read before
// only if the apply changes nothing: an earlier stage may have upset an object since.
func (r *run) await(ctx context.Context, lane string, steps []*Step) error {
	if len(steps) == 0 {
		return nil
	}
	trusted := !r.changes
	return poll(ctx, func(ctx context.Context) (done bool, err error) {
		live := r.runner.live
		if !trusted {
			live, err = r.reread(ctx, steps)
		}
		trusted = false
		switch {
		case ctx.Err() != nil:
			err = ctx.Err()
		case err == nil:
			steps, err = r.unready(lane, steps, live)
		case isTransient(err):
			r.progress.wait(lane, steps[0].ID, err.Error())
			err = nil
		}
		return len(steps) == 0, err
	})
}

func (r *run) unready(lane string, steps []*Step, live object.Set) (unready []*Step, err error) {
	for _, s := range steps {
		switch verdict := gate.Check(live[s.ID], s.want.object); verdict.State {
		case gate.Failed:
			s.ran = false
			return nil, fmt.Errorf("%s has failed: %s; fix the cause, delete it and run apply again", s.ID, verdict.Message)
		case gate.Waiting:
			s.ran = false
			r.progress.wait(lane, s.ID, verdict.Message)
			unready = append(unready, s)
		default:
			r.pass(lane, s)
		}
	}
	return unready, nil
}

func (r *run) reread(ctx context.Context, steps []*Step) (object.Set, error) {
	var targets []kube.Target
	for _, s := range steps {
		targets = append(targets, s.want.Target)
	}
	if _, err := r.runner.cluster.Discover(ctx, targets...); err != nil {
		return nil, err
	}
	return r.runner.cluster.Client().GetAll(ctx, targets)
}
