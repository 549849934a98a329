package replay

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/vestige-k8s/vestige/internal/applier"
	"github.com/vestige-k8s/vestige/internal/applier/cvo"
	"github.com/vestige-k8s/vestige/internal/history"
	"github.com/vestige-k8s/vestige/internal/object"
	"github.com/vestige-k8s/vestige/internal/server"
	"github.com/vestige-k8s/vestige/internal/server/builtin"
)

// session is the API that an applier sees: one object on the in-memory server.
type session struct {
	server      responder
	stored, crd object.Object
	// manifest and shippedCRD let the server tell what a fresh install would fail too.
	manifest, shippedCRD object.Object
}

func (s *session) Do(r server.Request) (object.Object, error) {
	if r.ShippedCRD = s.shippedCRD; r.Manifest == nil {
		r.Manifest = s.manifest
	}
	result, err := s.server.Do(s.stored, s.crd, r)
	if err != nil {
		return nil, err
	}
	s.stored = result.Stored
	return result.Reply, nil
}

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
		return next, sideEffects(id, from, next, step), nil
	case refusal == nil:
		return state{}, nil, e.withWayRound(s, inputError(s, id, manifests, err))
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
		return state{}, nil, e.withWayRound(s, inputError(s, id, manifests, err))
	}
	return next, events, nil
}

// passes applies once, or twice for a tool that keeps reconciling.
func (e *Engine) passes(s *stage, step applier.Step, stored object.Object) (state, error) {
	api := &session{e.server, stored, step.CRD, lastObject(step.Manifests), e.shippedCRD(s, step.ID)}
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
	if err == nil && (s.applier.Traits().Reconciles || len(operands) > 0) && !object.Same(api.stored, stored) {
		err = pass()
	}
	if err != nil {
		return state{}, err
	}
	return state{stored: api.stored, memory: step.Memory}, nil
}

func lastObject(manifests []history.Manifest) object.Object {
	if len(manifests) == 0 {
		return nil
	}
	return manifests[len(manifests)-1].Object
}

// shippedCRD returns a custom resource's definition as a release ships it, or nil.
func (e *Engine) shippedCRD(s *stage, id object.ID) object.Object {
	crd, _ := e.scopes.CRD(id)
	return lastObject(s.fresh.manifests[crd])
}

func inputError(s *stage, id object.ID, manifests []history.Manifest, err error) error {
	if len(manifests) == 0 {
		return fmt.Errorf("release %s: %s: %w", s.Name, id, err)
	}
	var field object.Path
	if wrong, ok := errors.AsType[*builtin.TypeError](err); ok {
		field = wrong.Path
	}
	position, _ := manifests[len(manifests)-1].Locate(field)
	return fmt.Errorf("release %s: %s: %s: %w", s.Name, position, id, err)
}

// withWayRound says how to do without a faulty release, unless it is the target.
func (e *Engine) withWayRound(s *stage, err error) error {
	if s == e.stages[len(e.stages)-1] {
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

// sideEffects finds what a hop that succeeds destroys.
func sideEffects(id object.ID, from, next state, step applier.Step) []event {
	if from.stored == nil {
		return nil
	}
	if next.stored == nil {
		deliberate := slices.ContainsFunc(step.Manifests, func(m history.Manifest) bool {
			return isDeleteManifest(m) || m.Role == history.Hook && from.memory.HelmManifest == nil
		})
		if id.HoldsData() && !deliberate {
			return []event{{kind: dataLost, id: id, before: from.stored}}
		}
		return nil
	}
	var events []event
	for _, m := range step.Manifests {
		for _, path := range m.Generated {
			if (object.IsSecretValue(id, path) || path.Last() == "caBundle") && rewrites(m) && holds(from.stored, path) {
				events = append(events, event{kind: regenerated, id: id, path: path})
			}
		}
	}
	return events
}

// rewrites reports whether an upgrade writes the manifest at all. Stand-ins for
// random values never change, so the stored object cannot tell.
func rewrites(m history.Manifest) bool {
	return m.Role == history.Regular || m.Role == history.Hook && strings.Contains(m.Object.Annotation("helm.sh/hook"), "upgrade")
}

// spellings lists the paths under which a manifest can set one stored field.
func spellings(id object.ID, path object.Path) []object.Path {
	paths := []object.Path{path}
	other := func(i int, name string) {
		alias := slices.Clone(path)
		alias[i] = name
		paths = append(paths, alias)
	}
	switch {
	case id.IsSecret() && path.HasPrefix("data"):
		other(0, "stringData")
	case id.IsSecret() && path.HasPrefix("stringData"):
		other(0, "data")
	case path.Last() == "serviceAccount":
		other(len(path)-1, "serviceAccountName")
	case path.Last() == "serviceAccountName":
		other(len(path)-1, "serviceAccount")
	}
	return paths
}

// holds reports whether an object has the field under any spelling.
func holds(o object.Object, path object.Path) bool {
	return slices.ContainsFunc(spellings(o.ID(), path), func(p object.Path) bool {
		_, ok := o.At(p)
		return ok
	})
}
