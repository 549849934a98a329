package replay

import (
	"errors"
	"fmt"
	"slices"

	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/manifest"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver/builtin"
	"github.com/vestige-k8s/vestige/internal/sim/applier"
	"github.com/vestige-k8s/vestige/internal/sim/applier/cvo"
	"github.com/vestige-k8s/vestige/internal/sim/scenario"
)

func newStep(id object.ID, key stepKey, crd object.Object) applier.Step {
	return applier.Step{
		ID: id, Manifests: key.content.manifests[id], Memory: key.from.memory, CRD: crd,
		Attempt: applier.Attempt{Verb: key.verb, Failed: key.content.op.Failed}, Record: key.record,
	}
}

// apply takes one object through one operation, and on past a refusal.
func (e *Engine) apply(id object.ID, key stepKey, crd object.Object) (state, []event, error) {
	op, from, step := key.content.op, key.from.state, newStep(id, key, crd)
	next, writes, err := e.passes(op, step, from.stored)
	refusal := apiserver.AsRefusal(err)
	switch {
	case op.Failed && (refusal != nil || key.kindMissing):
		// That may be why the operation failed, and nobody went on to create the object again.
		return from, nil, nil //nolint:nilerr // A refusal is an outcome of the replay.
	case key.kindMissing && next.stored != nil && installs(step.Manifests):
		return next, []event{{kind: refused, id: id, before: from.stored, refusal: noSuchKind(next.stored)}}, nil
	case err == nil:
		return next, append(sideEffects(op.Tool, step, from, next, writes), e.obstacles(op, step, from, next)...), nil
	case refusal == nil:
		return state{}, nil, e.inputError(op, step, err)
	case key.verb == applier.Install && from.stored == nil:
		from.halted = fmt.Sprintf("release %s cannot install it: %s", op.Name, refusal.Message)
		return from, nil, nil
	}
	events := []event{{kind: refused, id: id, before: from.stored, refusal: refusal}}
	if !scenario.Recreatable(id) {
		from.halted = "its upgrade is refused, and creating it again would lose its data"
		return from, events, nil
	}
	step.Memory = applier.Memory{}
	if refusal.Reason == apiserver.NoSuchKind {
		step.CRD = nil
	}
	next, _, err = e.passes(op, step, nil)
	if again := apiserver.AsRefusal(err); again != nil {
		from.halted = fmt.Sprintf("release %s cannot install it: %s", op.Name, again.Message)
		return from, events, nil //nolint:nilerr // A refusal is an outcome of the replay.
	}
	if err != nil {
		return state{}, nil, e.inputError(op, step, err)
	}
	return next, events, nil
}

// writeLog notes the writes that pass through it.
type writeLog struct {
	apiserver.Slot
	writes []apiserver.Request
}

func (l *writeLog) Do(r apiserver.Request) (object.Object, error) {
	if r.Verb != apiserver.Get && !r.DryRun {
		l.writes = append(l.writes, r)
	}
	return l.Slot.Do(r)
}

// passes applies once, or twice for a tool that keeps reconciling. It also returns the writes.
func (e *Engine) passes(op *scenario.Operation, step applier.Step, stored object.Object) (state, []apiserver.Request, error) {
	api := &writeLog{Slot: apiserver.Slot{
		Server: e.server, Stored: stored, CRD: step.CRD, Manifest: history.Last(step.Manifests).Object, ShippedCRD: e.shippedCRD(op, step.ID),
	}}
	memory, err := op.Apply(api, step, func() bool { return !object.Same(api.Stored, stored) })
	if err != nil {
		return state{}, api.writes, err
	}
	return state{stored: api.Stored, memory: memory}, api.writes, nil
}

// shippedCRD returns a custom resource's definition as a release ships it, or nil.
func (e *Engine) shippedCRD(op *scenario.Operation, id object.ID) object.Object {
	crd, _ := e.scopes.CRD(id)
	return history.Last(e.Shipped(op)[crd]).Object
}

// UninstallableError is an old release that its tool cannot install on an empty cluster, so that it had no users.
type UninstallableError struct {
	history.Omission
	// message names the release, and the way round it.
	message string
}

func (e *UninstallableError) Error() string { return e.message }

// inputError gives a fault its line and, unless it is in the target, the way round it.
func (e *Engine) inputError(op *scenario.Operation, step applier.Step, err error) error {
	where := step.ID.String()
	if located, ok := errors.AsType[*manifest.Error](err); ok {
		where, err = op.OnDisk(located.Position).String()+": "+where, errors.New(located.Cause)
	} else if len(step.Manifests) > 0 {
		var field object.Path
		if wrong, ok := errors.AsType[*builtin.TypeError](err); ok {
			field = wrong.Path
		}
		position, _ := history.Last(step.Manifests).Locate(field)
		where = op.OnDisk(position).String() + ": " + where
	}
	fault := fmt.Errorf("%s: %w", where, err)
	err = fmt.Errorf("release %s: %w", op.Name, fault)
	if op == e.scenario.Operations.Last() {
		return err
	}
	err = fmt.Errorf("%w\nLeave it out with --skip %s", err, op.Name)
	fresh := applier.Step{ID: step.ID, Manifests: step.Manifests, CRD: e.shippedCRD(op, step.ID)}
	fresh.Record, fresh.Verb = op.Tool.Begin(applier.Record{}, applier.Attempt{Verb: applier.Install})
	if _, _, again := e.passes(op, fresh, nil); again != nil && apiserver.AsRefusal(again) == nil {
		return &UninstallableError{history.Omission{Release: op.Release, Err: history.Broken(fault)}, err.Error()}
	}
	return err
}

func noSuchKind(o object.Object) *apiserver.Refusal {
	return &apiserver.Refusal{
		Reason:  apiserver.NoSuchKind,
		Message: fmt.Sprintf("no matches for kind %q in version %q; ensure CRDs are installed first", o.Kind(), o.APIVersion()),
	}
}

// installs reports whether any of the manifests is meant to leave its object in the cluster.
func installs(manifests []history.Manifest) bool {
	return slices.ContainsFunc(manifests, func(m history.Manifest) bool { return !isDeleteManifest(m) })
}

func isDeleteManifest(m history.Manifest) bool {
	return m.Object.Annotation(cvo.DeleteAnnotation) == "true"
}
