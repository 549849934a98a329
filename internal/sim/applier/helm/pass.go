package helm

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/kubeapi"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver"
	"github.com/vestige-k8s/vestige/internal/sim/applier"
	"github.com/vestige-k8s/vestige/internal/sim/applier/helm/hook"
)

// pass is one Helm command's dealings with one object.
type pass struct {
	Applier
	applier.Step
	api applier.API
	// base is the object in the stored manifest that the command starts from.
	base object.Object

	crds, hooks, templates []history.Manifest
	// live follows the object through the pass; existed says whether it was there at the start.
	live    object.Object
	existed bool
}

func (a Applier) newPass(api applier.API, step applier.Step, base object.Object) (*pass, error) {
	p := &pass{Applier: a, Step: step, api: api, base: base}
	for _, m := range step.Manifests {
		// Plain manifests may be replayed with Helm, so the annotation decides and not the role.
		switch h := hook.Of(m.Object); {
		case m.Role == history.ChartCRD:
			p.crds = append(p.crds, m)
		case h == nil:
			p.templates = append(p.templates, m)
		case h.Known():
			p.hooks = append(p.hooks, m)
		}
	}
	model := base
	if len(step.Manifests) > 0 {
		model = step.Manifests[0].Object
	}
	err := p.send(apiserver.Request{Verb: apiserver.Get, APIVersion: model.APIVersion()})
	p.existed = p.live != nil
	return p, err
}

func (p *pass) send(r apiserver.Request) error {
	r.ID, r.Manager = p.ID, p.manager
	reply, err := p.api.Do(r)
	if err == nil {
		p.live = reply
	}
	return err
}

// create is also a server-side update. A hook never forces conflicts.
func (p *pass) create(o object.Object) error {
	r := apiserver.Request{Verb: apiserver.Create, APIVersion: o.APIVersion(), Body: o, Manifest: o}
	if p.Record.ServerSide {
		r.Verb, r.PatchType, r.Force = apiserver.Patch, types.ApplyPatchType, p.forceConflicts && hook.Of(o) == nil
	}
	return p.send(r)
}

func (p *pass) delete() error {
	if p.live == nil {
		return nil
	}
	err := p.send(apiserver.Request{Verb: apiserver.Delete, APIVersion: p.live.APIVersion()})
	p.live = nil
	return err
}

func (p *pass) isRemoved(o object.Object) bool {
	return kubeapi.IsRemoved(o.APIVersion(), o.Kind(), p.kubeMinor)
}

// checkStoredAPI refuses an upgrade that cannot read the stored manifest. If the
// new manifest is no better, a fresh install fails too, and history is not the cause.
func (p *pass) checkStoredAPI() error {
	stored := p.base
	if !p.existed || !p.isRemoved(stored) || slices.ContainsFunc(p.templates, func(m history.Manifest) bool { return p.isRemoved(m.Object) }) {
		return nil
	}
	return applier.UnreadableRecord(stored)
}

func (p *pass) applyTemplates() error {
	if len(p.templates) == 0 {
		return p.prune()
	}
	for _, m := range p.templates {
		if err := p.applyTemplate(m); err != nil {
			return err
		}
	}
	return nil
}

func (p *pass) applyTemplate(m history.Manifest) error {
	if m.NamedAnew() {
		if err := p.delete(); err != nil {
			return err
		}
	}
	wanted := p.owned(m.Object)
	switch {
	case p.live == nil:
		return p.create(wanted)
	case p.Record.ServerSide:
		return p.applyOverOwnPatches(wanted)
	case p.forceReplace && p.Verb == applier.Upgrade:
		return p.send(apiserver.Request{Verb: apiserver.Update, APIVersion: wanted.APIVersion(), Body: wanted, Manifest: wanted})
	case p.takeOwnership && p.Verb == applier.Install && strategicKind(wanted) == nil:
		// Only here does Helm set a custom resource's manifest against the cluster.
		return p.send(apiserver.Request{Verb: apiserver.Patch, PatchType: types.MergePatchType, APIVersion: wanted.APIVersion(), Body: wanted.WithoutNulls(), Manifest: wanted})
	}
	r, err := clientSidePatch(p.original(wanted), wanted, p.live)
	if err != nil {
		return apiserver.PatchRefusal(p.ID, fmt.Errorf("failed to create patch: %w", err))
	}
	if len(r.Body) == 0 {
		return nil
	}
	return p.send(r)
}

// prune reads the keep policy from the live object, not from any manifest.
func (p *pass) prune() error {
	if p.base == nil || p.Failed || isKept(p.live) {
		return nil
	}
	return p.delete()
}

const policyAnnotation = "helm.sh/resource-policy"

func isKept(o object.Object) bool { return o.Annotation(policyAnnotation) == "keep" }
