package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/go-logr/logr"

	"github.com/vestige-k8s/vestige/internal/command/apply/lease"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/record"
)

const (
	// reportEvery is how often the record may be told what the apply waits for.
	reportEvery = 2 * time.Second
	// recordFailureTimeout is the time that a failed or interrupted apply takes to record it.
	recordFailureTimeout = 3 * time.Second
)

var errTimedOut = errors.New("timed out")

// run is an apply under way.
type run struct {
	runner   *Runner
	progress *tracker
	// changes is unset for an apply that only confirms what is there.
	changes bool
	ranges  rangeWaiter
	undo    undoLog
	// parts are the ConfigMaps of the inventory that this run has written or found in use.
	parts []object.ID
}

// Changes reports whether Run would change an object or add to the history.
func (r *Runner) Changes() bool {
	return r.Plan.Writes() || !r.record.Settled() || r.Plan.From != r.Plan.To
}

// Run carries out the plan, reporting to progress from one goroutine at a time. If
// it fails, the plan's steps say what was done, and a new apply completes the rest.
func (r *Runner) Run(ctx context.Context, progress func(Progress)) error {
	if len(r.Plan.Blockers) > 0 {
		return errors.New("the plan is blocked")
	}
	// client-go logs the requests that a time-out cuts short, and the error says it better.
	ctx = logr.NewContext(ctx, logr.Discard())
	if r.options.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, r.options.Timeout, errTimedOut)
		defer cancel()
	}
	run := &run{runner: r, progress: newTracker(progress), changes: r.Changes(), parts: record.Parts(r.stored)}
	err := run.savePlannedRemovals()
	switch {
	case err != nil:
		return err
	case run.changes:
		err = run.change(ctx)
	default:
		err = run.confirm(ctx)
	}
	r.Plan.Completed = err == nil
	return errors.Join(run.explain(ctx, err), run.closeUndo())
}

// explain replaces a context's error with its cause and what was being waited for.
func (r *run) explain(ctx context.Context, err error) error {
	cause := context.Cause(ctx)
	switch {
	case err == nil || cause == nil:
		return err
	case !errors.Is(cause, errTimedOut):
		return cause
	case len(r.progress.waits()) == 0:
		return fmt.Errorf("%w after %s; run apply again to go on, perhaps with a longer --timeout", errTimedOut, r.runner.options.Timeout)
	}
	return fmt.Errorf("%w after %s, waiting for:\n  %s", errTimedOut, r.runner.options.Timeout, strings.Join(r.progress.waits(), ";\n  "))
}

// confirm is an apply with nothing to change. It takes no Lease and adds no history.
func (r *run) confirm(ctx context.Context) error {
	err := r.runStages(ctx)
	if ctx.Err() != nil {
		return err
	}
	return cmp.Or(err, r.refreshInventory(ctx))
}

func (r *run) change(ctx context.Context) error {
	r.runner.record.Adopted = r.runner.record.Adopted || r.runner.Plan.TakesOver
	// The Lease and the record need their namespace.
	if home := r.runner.steps[object.NamespaceID(r.runner.options.Namespace)]; home != nil && home.Action == Create {
		if err := r.carryOut(ctx, "namespace", home); err != nil {
			return err
		}
	}
	return r.holdLease(ctx, r.underLease)
}

var errOvertaken = errors.New("another apply changed this release after the plan was made; run apply again")

// holdLease runs work under the release's Lease, if the record is still the one that the plan was made from.
func (r *run) holdLease(ctx context.Context, work func(context.Context) error) error {
	return lease.Lease{
		Config: r.runner.cluster.Client().Config, Namespace: r.runner.options.Namespace, Name: r.runner.recordTarget().Name, Duration: r.runner.options.LeaseDuration,
		Waiting: func(holder string) {
			r.progress.tell(Progress{Lane: "lease", Waiting: fmt.Sprintf("the Lease of %s, which expires within %s unless that apply is still running", holder, r.runner.options.LeaseDuration)})
		},
	}.Hold(ctx, func(ctx context.Context) error {
		stored, err := r.runner.cluster.Client().Get(ctx, r.runner.recordTarget())
		if err != nil {
			return fmt.Errorf("reading the release's record: %w", err)
		}
		if stored.Text("metadata", "resourceVersion") != r.runner.stored.Text("metadata", "resourceVersion") {
			return errOvertaken
		}
		return work(ctx)
	})
}

func (r *run) underLease(ctx context.Context) error {
	r.runner.record.Start(r.runner.Plan.To, r.runner.risks, now())
	r.runner.record.Inventory = r.runner.inventoryNow()
	if err := r.save(ctx); err != nil {
		return err
	}
	err := r.explain(ctx, r.reporting(ctx, r.runStages))
	if errors.Is(err, lease.ErrLost) {
		return err
	}
	r.runner.record.Inventory = r.runner.inventoryNow()
	if err == nil {
		r.runner.record.Complete(now())
		return r.explain(ctx, r.save(ctx))
	}
	r.runner.record.Fail(reasonFor(err), strings.Join(strings.Fields(r.runner.masked(err.Error())), " "), now())
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), recordFailureTimeout)
	defer cancel()
	// The entry is Partial already, so a failure to say why loses nothing.
	return cmp.Or(err, r.save(ctx))
}

func now() time.Time { return time.Now().UTC().Truncate(time.Second) }

func reasonFor(err error) string {
	switch {
	case errors.Is(err, errTimedOut):
		return "TimedOut"
	case errors.Is(err, context.Canceled):
		return "Interrupted"
	}
	return "ApplyFailed"
}

// reporting keeps the Progressing condition up to date while work runs.
func (r *run) reporting(ctx context.Context, work func(context.Context) error) error {
	done := make(chan error)
	go func() { done <- work(ctx) }()
	ticker := time.NewTicker(reportEvery)
	defer ticker.Stop()
	for reported := ""; ; {
		select {
		case err := <-done:
			return err
		case <-ticker.C:
		}
		message := fmt.Sprintf("Applying %s: %d of %d done", r.runner.Plan.To, r.progress.finished(), len(r.runner.Plan.Steps))
		if waits := r.progress.waits(); len(waits) > 0 {
			message += "; waiting for " + strings.Join(waits, "; ")
		}
		r.runner.record.Report(message, now())
		if message != reported && r.write(ctx) == nil {
			reported = message
		}
	}
}
