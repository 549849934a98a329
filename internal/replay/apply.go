package replay

import (
	"errors"
	"fmt"
	"slices"

	"github.com/vestige-k8s/vestige/internal/applier"
	"github.com/vestige-k8s/vestige/internal/applier/cvo"
	"github.com/vestige-k8s/vestige/internal/history"
	"github.com/vestige-k8s/vestige/internal/manifest"
	"github.com/vestige-k8s/vestige/internal/object"
	"github.com/vestige-k8s/vestige/internal/server"
	"github.com/vestige-k8s/vestige/internal/server/builtin"
)

// apply takes one object through one release, and on past a refusal.
func (e *Engine) apply(id object.ID, key stepKey, crd object.Object) (state, []event, error) {
	s, from, manifests := key.content.stage, key.from.state, key.content.manifests[id]
	step := applier.Step{ID: id, Manifests: manifests, Memory: from.memory, Install: key.install, Installer: key.installer, CRD: crd}
	next, err := e.passes(s, step, from.stored)
	if key.kindMissing && next.stored != nil && installs(manifests) {
		return next, []event{{kind: refused, id: id, before: from.stored, refusal: noSuchKind(next.stored)}}, nil
	}
	refusal := server.AsRefusal(err)
	switch {
	case err == nil:
		return next, sideEffects(s, from, next, step), nil
	case refusal == nil:
		return state{}, nil, e.inputError(s, step, err)
	case key.install && from.stored == nil:
		from.halted = fmt.Sprintf("release %s cannot install it: %s", s.Name, refusal.Message)
		return from, nil, nil
	}
	events := []event{{kind: refused, id: id, before: from.stored, refusal: refusal}}
	if id.HoldsData() && !id.IsNamespace() {
		from.halted = "its upgrade is refused, and creating it again would lose its data"
		return from, events, nil
	}
	step.Memory = applier.Memory{}
	if refusal.Reason == server.NoSuchKind {
		step.CRD = nil
	}
	next, err = e.passes(s, step, nil)
	if again := server.AsRefusal(err); again != nil {
		from.halted = fmt.Sprintf("release %s cannot install it: %s", s.Name, again.Message)
		next, err = from, nil
	}
	if err != nil {
		return state{}, nil, e.inputError(s, step, err)
	}
	return next, events, nil
}

// passes applies once, or twice for a tool that keeps reconciling.
func (e *Engine) passes(s *stage, step applier.Step, stored object.Object) (state, error) {
	api := &server.Slot{
		Server: e.server, Stored: stored, CRD: step.CRD, Manifest: history.Last(step.Manifests).Object, ShippedCRD: e.shippedCRD(s, step.ID),
	}
	regular, operands := step.Manifests, []history.Manifest(nil)
	if s.operator != nil {
		if i := slices.IndexFunc(regular, func(m history.Manifest) bool { return m.Role == history.Operand }); i >= 0 {
			regular, operands = regular[:i], regular[i:]
		}
	}
	pass := func() (err error) {
		if len(regular) > 0 || len(operands) == 0 {
			step.Manifests = regular
			step.Memory, err = s.applier.Apply(api, step)
		}
		if len(operands) > 0 && err == nil {
			step.Manifests = operands
			step.Memory, err = s.operator.Apply(api, step)
		}
		return err
	}
	err := pass()
	if err == nil && (s.applier.Traits().Reconciles || len(operands) > 0) && !object.Same(api.Stored, stored) {
		err = pass()
	}
	if err != nil {
		return state{}, err
	}
	return state{stored: api.Stored, memory: step.Memory}, nil
}

// shippedCRD returns a custom resource's definition as a release ships it, or nil.
func (e *Engine) shippedCRD(s *stage, id object.ID) object.Object {
	crd, _ := e.scopes.CRD(id)
	return history.Last(s.fresh.manifests[crd]).Object
}

// inputError gives a fault its line and, unless it is in the target, the way round it.
func (e *Engine) inputError(s *stage, step applier.Step, err error) error {
	where := step.ID.String()
	if located, ok := errors.AsType[*manifest.Error](err); ok {
		where, err = s.OnDisk(located.Position).String()+": "+where, errors.New(located.Cause)
	} else if len(step.Manifests) > 0 {
		var field object.Path
		if wrong, ok := errors.AsType[*builtin.TypeError](err); ok {
			field = wrong.Path
		}
		position, _ := history.Last(step.Manifests).Locate(field)
		where = s.OnDisk(position).String() + ": " + where
	}
	if err = fmt.Errorf("release %s: %s: %w", s.Name, where, err); s == e.stages[len(e.stages)-1] {
		return err
	}
	return fmt.Errorf("%w\nLeave it out with --skip %s", err, s.Name)
}

func noSuchKind(o object.Object) *server.Refusal {
	return &server.Refusal{
		Reason:  server.NoSuchKind,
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
