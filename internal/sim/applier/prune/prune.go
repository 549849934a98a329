// Package prune is what the appliers of plain manifests share: applying each
// manifest in turn, and deleting dropped objects as some unnamed pruning tool would.
package prune

import (
	"slices"
	"strings"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver"
	"github.com/vestige-k8s/vestige/internal/sim/applier"
	"github.com/vestige-k8s/vestige/internal/sim/applier/explain"
	"github.com/vestige-k8s/vestige/internal/sim/applier/helm/hook"
)

const (
	fluxPrune   = "kustomize.toolkit.fluxcd.io/prune"
	fluxForce   = "kustomize.toolkit.fluxcd.io/force"
	argoHook    = "argocd.argoproj.io/hook"
	argoOptions = "argocd.argoproj.io/sync-options"
)

// Policy says whether objects are deleted when a release drops them.
type Policy bool

// Caveat names the appliers that know how their tools prune; it is "" without pruning.
func (p Policy) Caveat() string {
	if !p {
		return ""
	}
	return "Here --prune deletes whatever a release drops, and honours the marks of both Argo CD and Flux. " +
		"Each of them differs from that: use --applier argocd or --applier flux with it."
}

// Apply passes each of a step's manifests to apply, or prunes the object if there is none.
func (p Policy) Apply(api applier.API, step applier.Step, apply func(manifest object.Object) error) (applier.Memory, error) {
	for _, m := range step.Manifests {
		if m.NamedAnew() {
			// The object of the release before must make way.
			if _, err := api.Do(apiserver.Request{Verb: apiserver.Delete, ID: step.ID, APIVersion: m.Object.APIVersion()}); err != nil {
				return step.Memory, err
			}
		}
		if err := apply(m.Object); err != nil {
			return step.Memory, err
		}
	}
	if !bool(p) || step.Failed {
		return step.Memory, nil
	}
	memory := step.Memory
	memory.Prunable = len(step.Manifests) > 0
	if memory.Prunable || !step.Memory.Prunable {
		return memory, nil
	}
	live, err := api.Do(apiserver.Request{Verb: apiserver.Get, ID: step.ID})
	if err == nil && live != nil && !protected(live) {
		_, err = api.Do(apiserver.Request{Verb: apiserver.Delete, ID: step.ID, APIVersion: live.APIVersion()})
	}
	return memory, err
}

// protected reports whether the live object tells Flux or Argo CD to leave it.
func protected(live object.Object) bool {
	return tellsFlux(live, fluxPrune, "disabled") || tellsArgo(live, "Prune=false")
}

// recreated reports whether a manifest tells Flux or Argo CD to delete the old object and create it again.
// Argo CD takes Helm's hooks for its own, but only pruning suggests that it is the tool.
func (p Policy) recreated(manifest object.Object) bool {
	return tellsFlux(manifest, fluxForce, "enabled") || tellsArgo(manifest, "Force=true") ||
		manifest.Annotation(argoHook) != "" || bool(p) && hook.Of(manifest) != nil
}

func tellsFlux(o object.Object, key, value string) bool {
	return strings.EqualFold(o.Annotation(key), value) || strings.EqualFold(o.Label(key), value)
}

func tellsArgo(o object.Object, option string) bool {
	return slices.Contains(strings.Split(strings.ReplaceAll(o.Annotation(argoOptions), " ", ""), ","), option)
}

// Explain explains the findings about whole objects. Any other gets the tool's reason, and a repair that is tried with the tool.
func (p Policy) Explain(tool applier.Applier, c applier.Case, why func(applier.Case) string) applier.Explanation {
	remove := finding.Kubectl("delete", c.Finding.ID)
	var e applier.Explanation
	switch kind := c.Finding.Type; {
	case kind == finding.DataLoss:
		e.Why = "Pruning deletes an object that a release drops, and with it everything that the object holds."
		e.Fix.Summary = "Keep shipping the object. To stop managing it, first ship it in one release with the annotation " +
			fluxPrune + ": disabled for Flux, or " + argoOptions + ": Prune=false for Argo CD."
	case kind == finding.MissingObject:
		e.Why = "The object went with a Namespace or CRD that was pruned."
		e.Fix.Summary = "Keep shipping the Namespace or CRD that the object needs."
	case c.Refusal != nil && c.Refusal.Reason == apiserver.Immutable && !c.Finding.HoldsData() && p.recreated(history.Last(c.Manifests).Object):
		e.Why, e.Uncertain = "The field is immutable, but the manifest tells Flux or Argo CD to create the object again.", true
		e.Fix = finding.Fix{Command: remove, Summary: "Nothing, where that tool applies it. Any other cluster must delete it before the upgrade."}
	case kind != finding.Orphan:
		return applier.Explanation{Why: why(c), Fix: explain.Repair(tool, applier.Step{}, c)}
	case !bool(p):
		e.Why = "Without pruning, nothing deletes an object that a release drops."
		e.Fix = finding.Fix{Command: remove, Summary: "No manifest change can repair this: delete the object from each cluster, " +
			"and say so in the upgrade notes. If Argo CD or Flux prunes for your users, replay with that applier and --prune."}
	case protected(c.Upgraded):
		e.Why, e.ByDesign = "The object is marked not to be pruned.", true
		e.Fix = finding.Fix{Command: remove, Summary: "If it is no longer wanted, delete it, or ship it in one release without the mark."}
	case c.AfterFailure:
		e.Why = "Pruning deletes only what an inventory lists, and an apply that fails adds nothing to that."
		e.Fix = finding.Fix{Command: remove, Summary: "Ship the object in one more release, so that it enters the inventory, or delete it from each cluster."}
	default:
		e.Why = "Pruning deletes only what the pruning tool itself has applied, and another tool left this object."
		e.Fix = finding.Fix{Command: remove, Summary: "Ship the object in one more release, so that it enters the inventory, or delete it from each cluster."}
	}
	return e
}
