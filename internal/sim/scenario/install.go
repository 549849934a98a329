package scenario

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/manifest"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/progress"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver/builtin"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver/validation"
	"github.com/vestige-k8s/vestige/internal/sim/applier"
	"github.com/vestige-k8s/vestige/internal/sys/parallel"
)

// install is the outcome of installing one operation's release on an empty cluster.
type install struct {
	*Operation
	objects  int
	refusals []refusal
	// err is set if the release does not render.
	err error
}

// refusal is a field for which any API server turns an object down.
type refusal struct {
	kind, name, field string
	// malformed marks a value of the wrong type, which no replay gets past.
	malformed bool
	err       *manifest.Error
}

// leaveOutFailing tries each operation as a fresh install, and drops the old releases that fail.
func (s *Scenario) leaveOutFailing(ctx context.Context, options Options) error {
	operation, err := s.target(options.To)
	if err != nil {
		return err
	}
	installs := make([]*install, len(s.Operations))
	for i, o := range s.Operations {
		installs[i] = &install{Operation: o}
	}
	var checked sync.Map
	task := progress.Begin(ctx, "Rendering releases", len(installs))
	defer task.End()
	err = parallel.Each(ctx, runtime.GOMAXPROCS(0), installs, func(_ context.Context, in *install) error {
		s.tryInstall(in, &checked)
		// An old release was installed by the Helm of its day.
		if _, invalid := errors.AsType[*history.InvalidSchemaError](in.err); invalid && in.Operation != operation {
			in.SkipSchema, in.err = true, nil
			s.tryInstall(in, &checked)
		}
		task.Step()
		return nil
	})
	if err != nil {
		return err
	}
	at := slices.Index(s.Operations, operation)
	target := installs[at]
	if target.err != nil {
		return s.refusal(operation, target.err)
	}
	if !slices.ContainsFunc(installs, func(in *install) bool { return in.objects > 0 }) {
		return history.Fault(s.History.Releases, len(installs)-1, history.ErrRendersNothing)
	}
	var omitted []history.Omission
	for _, in := range installs {
		if err := in.fault(target); err != nil {
			omitted = append(omitted, history.Omission{Release: in.Release, Err: err})
			s.Operations = slices.DeleteFunc(s.Operations, func(o *Operation) bool { return o == in.Operation })
		}
	}
	if options.SkipUnrendered {
		s.Unrendered = omitted
		return nil
	}
	s.History, err = s.History.Without(omitted)
	return err
}

func (s *Scenario) tryInstall(in *install, checked *sync.Map) {
	env := s.Env(in.Operation)
	rendering, err := in.Render(env)
	if err != nil {
		in.err = err
		// If it is only broken with these values, it had users with others.
		if broken, isBroken := errors.AsType[*history.BrokenError](err); isBroken && len(env.Values) > 0 {
			env.Values = nil
			if _, err := in.Render(env); err == nil {
				in.err = broken.Err
			}
		}
		return
	}
	in.objects = len(rendering.Manifests)
	for _, m := range rendering.Manifests {
		// A platform goes on past an object that is refused, and CRDs are too large to go through twice.
		if in.Format == history.Payload || m.Object.ID().IsCRD() || in.Tool.Phase(m, applier.Install) == applier.Never {
			continue
		}
		if _, isSound := checked.Load(m.Object.Ref()); !isSound {
			found := refusalsOf(m)
			if len(found) == 0 {
				checked.Store(m.Object.Ref(), true)
			}
			in.refusals = append(in.refusals, found...)
		}
	}
}

func refusalsOf(m history.Manifest) (found []refusal) {
	id := m.Object.ID()
	add := func(path object.Path, malformed bool, why string) {
		position, _ := m.Locate(path)
		found = append(found, refusal{id.Kind, id.Name, path.String(), malformed, &manifest.Error{Position: position, Cause: fmt.Sprintf("%s: %s", id, why)}})
	}
	stored, err := builtin.StoredMetadata(m.Object)
	if kind := builtin.Lookup(m.Object.GVK()); kind != nil {
		stored, err = kind.Stored(m.Object.Without("status"), nil)
	}
	if wrong, ok := errors.AsType[*builtin.TypeError](err); ok {
		add(wrong.Path, true, wrong.Error())
		return found
	}
	for _, fault := range validation.Object(stored) {
		// What is missing or empty may be for the user to fill in.
		if text, isText := fault.BadValue.(string); fault.Type == field.ErrorTypeInvalid && (!isText || text != "" && !builtin.IsPlaceholder(text)) {
			add(fault.At, false, fault.Field+": "+fault.Detail)
		}
	}
	return found
}

// fault says why a release cannot be replayed, or returns nil. A refusal that the target shares does not set it apart.
func (in *install) fault(target *install) error {
	if in.err != nil || in == target {
		return in.err
	}
	for _, r := range in.refusals {
		if r.malformed || !slices.ContainsFunc(target.refusals, func(other refusal) bool {
			return other.kind == r.kind && other.name == r.name && other.field == r.field
		}) {
			return history.Broken(r.err)
		}
	}
	return nil
}
