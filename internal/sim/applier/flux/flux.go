// Package flux models Flux's kustomize-controller 1.9, which applies with fluxcd/pkg/ssa 0.78.
// A chart goes to helm-controller, whose model is in package helm.
package flux

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver"
	"github.com/vestige-k8s/vestige/internal/sim/applier"
	"github.com/vestige-k8s/vestige/internal/sim/applier/helm"
	"github.com/vestige-k8s/vestige/internal/sim/applier/ssa"
)

// Name is as in --applier.
const Name = helm.Flux

const (
	manager = "kustomize-controller"
	group   = "kustomize.toolkit.fluxcd.io/"
)

// mark is a label or annotation that instructs the controller.
type mark struct{ key, value string }

var (
	disabled     = mark{group + "reconcile", "disabled"}
	ignored      = mark{group + "ssa", "Ignore"}
	ifNotPresent = mark{group + "ssa", "IfNotPresent"}
	merged       = mark{group + "ssa", "Merge"}
	forced       = mark{group + "force", "enabled"}
	unpruned     = mark{group + "prune", "disabled"}
)

func (m mark) String() string { return m.key + ": " + m.value }

// on reports whether any of the objects has the mark.
func (m mark) on(objects ...object.Object) bool {
	for _, o := range objects {
		if strings.EqualFold(o.Annotation(m.key), m.value) || strings.EqualFold(o.Label(m.key), m.value) {
			return true
		}
	}
	return false
}

func isExcluded(objects ...object.Object) bool {
	return disabled.on(objects...) || ignored.on(objects...)
}

// Kustomization is one Kustomization.
type Kustomization struct {
	applier.Simple
	name, namespace string
	prunes, forces  bool
}

// New returns the controller that takes the release's format.
func New(options applier.Options) (applier.Applier, error) {
	if options.Format == history.Chart {
		return helm.NewController(options)
	}
	return Kustomization{name: cmp.Or(options.ReleaseName, "app"), namespace: options.Namespace, prunes: options.Prune, forces: options.Flux.Force}, nil
}

// Traits implements applier.Applier.
func (Kustomization) Traits() applier.Traits {
	return applier.Traits{Name: Name, Manager: manager, ServerSide: true, Reconciles: true}
}

// Apply implements applier.Applier. A failed apply neither prunes nor updates the inventory.
func (k Kustomization) Apply(api applier.API, step applier.Step) (applier.Memory, error) {
	var err error
	if len(step.Manifests) > 0 {
		err = k.apply(api, step.ID, history.Last(step.Manifests))
	} else if k.prunes && step.Memory.Prunable && !step.Failed {
		err = prune(api, step.ID)
	}
	if err == nil && !step.Failed {
		step.Memory.Prunable = len(step.Manifests) > 0
	}
	return step.Memory, err
}

// apply is ApplyAll in manager_apply.go. The dry run comes before the clean-up, so what another tool left can fail it.
func (k Kustomization) apply(api applier.API, id object.ID, m history.Manifest) error {
	manifest := normalized(m.Object).With(k.name, "metadata", "labels", group+"name").With(k.namespace, "metadata", "labels", group+"namespace")
	apply := ssa.Forced(id, manifest, manager)
	live, err := api.Do(apiserver.Request{Verb: apiserver.Get, ID: id, APIVersion: manifest.APIVersion()})
	if err == nil && live == nil && isExcluded(manifest) && isAwaited(id) {
		return &apiserver.Refusal{Reason: neverReady, Message: fmt.Sprintf("timeout waiting for: [%s/%s status: 'NotFound']", id.Kind, id.Name)}
	}
	if err != nil || isExcluded(manifest, live) || live != nil && ifNotPresent.on(manifest) {
		return err
	}
	if live != nil {
		dryRun := apply
		dryRun.DryRun = true
		predicted, err := api.Do(dryRun)
		cleaned := false
		switch {
		case m.NamedAnew() || apiserver.AsRefusal(err).IsInvalid() && (k.forces || forced.on(manifest, live)):
			_, err = api.Do(apiserver.Request{Verb: apiserver.Delete, ID: id, APIVersion: live.APIVersion()})
			predicted = nil
		case err == nil && !merged.on(manifest, live):
			cleaned, err = cleanUp(api, id, live)
		}
		if err != nil || !cleaned && !hasDrifted(live, predicted) {
			return err
		}
	}
	_, err = api.Do(apply)
	return err
}

// neverReady is the end of waiting for an object that was skipped.
const neverReady apiserver.Reason = "never-ready"

// isAwaited reports whether an object is in one of the early stages, which the rest waits for.
func isAwaited(id object.ID) bool {
	return id.IsCRD() || id.IsNamespace() || id.Is("rbac.authorization.k8s.io", "ClusterRole") || strings.HasSuffix(id.Kind, "Class")
}

// hasDrifted looks at labels and annotations, and at no other metadata.
func hasDrifted(live, predicted object.Object) bool {
	compared := func(o object.Object) object.Object {
		return o.Without("status").With(object.Object{"labels": o.Get("metadata", "labels"), "annotations": o.Get("metadata", "annotations")}, "metadata")
	}
	return !object.Equal(compared(live), compared(predicted))
}

func isOwned(live object.Object) bool { return live.Label(group+"name") != "" }

func prune(api applier.API, id object.ID) error {
	live, err := api.Do(apiserver.Request{Verb: apiserver.Get, ID: id})
	if err == nil && isOwned(live) && !unpruned.on(live) && !isExcluded(live) {
		_, err = api.Do(apiserver.Request{Verb: apiserver.Delete, ID: id, APIVersion: live.APIVersion()})
	}
	return err
}
