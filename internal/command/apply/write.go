package apply

import (
	"cmp"
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/vestige-k8s/vestige/internal/cluster/kube"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/ownership"
)

// carrier holds others' fields on a recreated object until they are handed back.
const carrier = "vestige-recreate"

// schemaLag is how long a server may take to judge custom resources by their changed CRD.
const schemaLag = 5 * time.Second

// carryOut makes a step's writes. After any failure it looks at the object afresh, as a rerun would.
func (r *run) carryOut(ctx context.Context, lane string, s *Step) error {
	if s.Done || !s.Action.Writes() && (!s.deferred || s.Action != Unchanged) {
		return nil
	}
	w := writer{
		run: r, cluster: r.runner.cluster, manager: r.runner.manager,
		step: s, planned: s.Action, uid: s.live.Text("metadata", "uid"), stale: s.deferred && s.live != nil,
	}
	if s.deferred {
		w.settled = time.Now().Add(schemaLag)
	}
	err := r.progress.retry(ctx, lane, s.ID, w.attempt)
	if w.planned.Writes() || s.Action == Blocked {
		s.Action = w.planned
	}
	s.Done = err == nil
	return err
}

// writer carries out one step.
type writer struct {
	run     *run
	cluster *kube.Cluster
	manager string
	step    *Step
	planned Action
	// uid is that of the object that the plan was made for; no other is ever deleted.
	uid string
	// stale means that the step must be planned again.
	stale bool
	// settled is when the server can be trusted to use the new CRD.
	settled time.Time
}

func (w *writer) attempt(ctx context.Context) error {
	s := w.step
	if w.planned == Delete {
		return w.prune(ctx)
	}
	if served, err := w.cluster.Discover(ctx, s.want.Target); !served {
		return cmp.Or(err, errors.New("its kind is not served yet"))
	}
	if err := w.run.awaitRange(ctx, s); err != nil {
		return err
	}
	err := w.converge(ctx)
	w.stale = true
	if err != nil && !isTransient(err) && time.Now().Before(w.settled) {
		return errLagging
	}
	return err
}

var errLagging = errors.New("the server does not use its new CRD yet")

func (w *writer) converge(ctx context.Context) error {
	s := w.step
	if w.stale {
		if err := w.replan(ctx); err != nil {
			return err
		}
	}
	switch {
	case s.Action == Unchanged:
		return nil
	case s.Action == Recreate:
		if err := w.remove(ctx); err != nil {
			return err
		}
		if err := w.replan(ctx); err != nil {
			return err
		}
	case s.live != nil && !exists(s.live):
		return errTerminating
	}
	return w.apply(ctx)
}

var errTerminating = errors.New("the old object is still being deleted")

func (w *writer) replan(ctx context.Context) error {
	s := w.step
	live, err := w.cluster.Client().Get(ctx, s.want.Target)
	switch {
	case err != nil:
		return err
	case live != nil && !exists(live):
		return errTerminating
	}
	s.live, s.deferred = live, false
	if live == nil {
		s.Action, s.repair, s.past = Create, nil, nil
		return nil
	}
	if s.want.createOnly || s.isHandingBack(live) {
		// It is the step's own work so far, and needs only finishing.
		s.Action, s.repair = Create, nil
		return nil
	}
	switch err := w.run.runner.planUpdate(ctx, s); {
	case err != nil:
		return err
	case s.Action == Blocked:
		return finalError(s.blocker)
	case s.Action == Recreate && w.planned != Recreate:
		return finalError("it changed after the plan was made, and now needs recreating; run apply again")
	case len(s.remaining) > 0 && time.Now().Before(w.settled):
		return errLagging
	}
	return nil
}

func (s *Step) carries() bool { return s.pending != nil && len(s.pending.Carried) > 0 }

// isHandingBack reports whether the object is the step's successor, and others have yet to get their fields back.
func (s *Step) isHandingBack(o object.Object) bool {
	return s.carries() && ownership.HasManager(o, carrier)
}

func (w *writer) apply(ctx context.Context) (err error) {
	s, api, write := w.step, w.cluster.Client(), kube.Write{Manager: w.manager}
	if err := w.run.saveRemoval(s); err != nil {
		return err
	}
	body, judged := s.want.object, s.live
	if s.live == nil && s.carries() {
		_, err = api.Create(ctx, s.successor(), kube.Write{Manager: carrier})
	} else if s.repair != nil {
		judged, err = api.Update(ctx, s.repair, write)
	}
	if err != nil {
		return err
	}
	if s.Action == Update {
		// An item that someone has added to a list since the plan was made would go unseen.
		body = body.With(judged.Text("metadata", "resourceVersion"), "metadata", "resourceVersion")
	}
	result, err := api.ForceApply(ctx, body, write)
	if err != nil {
		return err
	}
	if result, err = w.settleOwners(ctx, result); err == nil {
		s.live = result
	}
	return err
}

// settleOwners hands carried fields back to their writers, and takes the release's own from its previous appliers.
func (w *writer) settleOwners(ctx context.Context, live object.Object) (_ object.Object, err error) {
	s, settled := w.step, live
	if s.isHandingBack(live) {
		if settled, err = ownership.GiveBack(live, carrier, s.pending.Owners); err != nil {
			return nil, finalError(err.Error())
		}
		s.past = w.run.runner.pastOf(settled)
	}
	if s.past != nil {
		if settled, err = s.past.TakeOver(settled); err != nil {
			return nil, finalError(err.Error())
		}
	}
	if object.Same(settled, live) {
		return live, nil
	}
	return w.cluster.Client().Edit(ctx, live, settled, kube.Write{Manager: w.manager})
}

const errReplaced = finalError("someone replaced it after the plan was made; run apply again")

// prune deletes a dropped object. If someone has written to it since the plan was made, it is judged again.
func (w *writer) prune(ctx context.Context) error {
	s := w.step
	live, err := w.cluster.Client().Get(ctx, kube.TargetOf(s.live))
	switch {
	case err != nil || !exists(live):
		return err
	case live.Text("metadata", "uid") != w.uid:
		return errReplaced
	}
	w.stale = w.stale || !object.Equal(live.Content(), s.live.Content())
	s.live = live
	if w.stale {
		if err := w.run.runner.planStep(ctx, s); err != nil {
			return err
		}
	}
	switch s.Action {
	case Delete:
		return w.remove(ctx)
	case Blocked:
		return finalError(s.blocker)
	}
	w.planned = s.Action
	w.run.progress.tell(Progress{Lane: "pruning", Kept: s.String() + ", which changed after the plan was made"})
	return nil
}

// remove deletes the planned object, and leaves alone a newer one of the same name.
func (w *writer) remove(ctx context.Context) error {
	s := w.step
	if s.live.Text("metadata", "uid") != w.uid {
		return errReplaced
	}
	if err := w.run.saveContents(ctx, s); err != nil {
		return err
	}
	if err := w.run.saveRemoval(s); err != nil {
		return err
	}
	if err := w.cluster.Client().Delete(ctx, s.live, kube.Write{}); !apierrors.IsNotFound(err) {
		return err
	}
	return nil
}
