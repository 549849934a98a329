// Package helm models `helm upgrade --install`, as Helm 3 and Helm 4 run it.
package helm

import (
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/sim/applier"
	"github.com/vestige-k8s/vestige/internal/sim/applier/helm/hook"
)

// The names that --applier takes.
const (
	V3 = "helm3"
	V4 = "helm4"
)

// manager is the field manager of both versions, and the keeper of every Helm release's record.
const manager = "helm"

// Applier is one version of Helm, as its command or a controller runs it.
type Applier struct {
	name, manager          string
	v4                     bool
	namespace, releaseName string
	// kubeMinor is the cluster's minor version; 0 if the user gave none.
	kubeMinor int
	crdsFirst bool
	// These are Helm's flags. A nil serverSide keeps the release's method.
	forceConflicts, forceReplace, takeOwnership, noHooks, skipCRDs bool
	serverSide                                                     *bool
}

// New3 returns Helm 3.
func New3(options applier.Options) (applier.Applier, error) {
	return Embedded(V3, manager, options), nil
}

// New4 returns Helm 4.
func New4(options applier.Options) (applier.Applier, error) {
	a := Embedded(V4, manager, options)
	a.v4 = true
	return a, nil
}

// Embedded returns Helm 3 inside another program, which has its own name and field manager.
func Embedded(name, manager string, options applier.Options) Applier {
	flags := options.Helm
	return Applier{
		name: name, manager: manager, namespace: options.Namespace, releaseName: options.ReleaseName, kubeMinor: options.KubeMinor, crdsFirst: options.CRDsFirst,
		forceConflicts: flags.ForceConflicts, forceReplace: flags.ForceReplace, takeOwnership: flags.TakeOwnership, noHooks: flags.NoHooks, skipCRDs: flags.SkipCRDs, serverSide: flags.ServerSide,
	}
}

// Traits implements applier.Applier.
func (a Applier) Traits() applier.Traits {
	return applier.Traits{Name: a.name, Manager: a.manager, ServerSide: a.v4, RendersOnCluster: true}
}

// Begin implements applier.Applier. Helm installs where it finds no record, and Helm 4 upgrades a release
// by the method that it already has. Helm 3 records no method, which Helm 4 reads as client-side.
func (a Applier) Begin(record applier.Record, attempt applier.Attempt) (applier.Record, applier.Verb) {
	if record.Keeper != manager || attempt.Verb == applier.Install {
		return applier.Record{Keeper: manager, ServerSide: a.v4, Deployed: !attempt.Failed}, applier.Install
	}
	next := applier.Record{Keeper: manager, ServerSide: record.ServerSide && a.v4, Deployed: record.Deployed || !attempt.Failed}
	if a.serverSide != nil {
		next.ServerSide, next.Switched = *a.serverSide, *a.serverSide && !record.ServerSide
	}
	return next, attempt.Verb
}

// Phase implements applier.Applier.
func (a Applier) Phase(m history.Manifest, verb applier.Verb) applier.Phase {
	switch h := hook.Of(m.Object); {
	case m.Role == history.ChartCRD && a.readsCRDs(verb):
		return applier.BeforeMain
	case m.Role == history.ChartCRD:
		return applier.Never
	case h == nil:
		return applier.Main
	case a.noHooks:
	case h.Before(verb):
		return applier.BeforeMain
	case h.After(verb):
		return applier.AfterMain
	}
	return applier.Never
}

// Apply implements applier.Applier, in the order of Helm's install, upgrade and rollback actions.
func (a Applier) Apply(api applier.API, step applier.Step) (applier.Memory, error) {
	memory := step.Memory
	base := memory.Deployed
	if step.Verb == applier.Rollback {
		base = memory.Newest
	}
	memory.Newest = nil
	if len(step.Manifests) > 0 || base != nil {
		p, err := a.newPass(api, step, base)
		if err != nil {
			return step.Memory, err
		}
		for _, stage := range [...]func() error{p.checkStoredAPI, p.checkOwner, p.installCRDs, p.hooksBefore, p.applyTemplates, p.hooksAfter} {
			if err := stage(); err != nil {
				return step.Memory, err
			}
		}
		if len(p.templates) > 0 {
			// Of several manifests for one object, the next upgrade compares with the first.
			memory.Newest = p.templates[0].Object
		}
	}
	// An upgrade starts from a failed revision only where none was ever deployed.
	if !step.Failed || !step.Record.Deployed {
		memory.Deployed = memory.Newest
	}
	return memory, nil
}
