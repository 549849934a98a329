// Package argocd models a sync by Argo CD 3.5, which tracks objects by annotation.
// It follows pkg/sync in its gitops-engine.
package argocd

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver"
	"github.com/vestige-k8s/vestige/internal/sim/applier"
)

// Name is as in --applier.
const Name = "argocd"

const (
	manager = "argocd-controller"
	// program is the field manager of a request that names none.
	program            = "argocd-application-controller"
	trackingAnnotation = "argocd.argoproj.io/tracking-id"
)

// Applier is one Application.
type Applier struct {
	applier.ArgoCD
	application, namespace string
	prunes                 bool
	rendering              func() *history.Rendering
	// stampedCRDs are those whose manifests name a namespace: clearing it stamps them.
	stampedCRDs func() map[object.ID]bool
	// sameAs holds, for each *history.Rendering of an earlier sync, whether this release starts none.
	sameAs sync.Map
}

// New returns the applier.
func New(options applier.Options) (applier.Applier, error) {
	a := &Applier{
		ArgoCD: options.ArgoCD, application: cmp.Or(options.ReleaseName, "app"), namespace: options.Namespace, prunes: options.Prune, rendering: options.Rendering,
	}
	if a.rendering == nil {
		a.rendering = func() *history.Rendering { return nil }
	}
	a.stampedCRDs = sync.OnceValue(func() map[object.ID]bool {
		stamped := map[object.ID]bool{}
		for id, m := range a.compared(a.rendering()) {
			if id.IsCRD() && id.Namespace != "" {
				stamped[m.Object.Without("metadata", "namespace").ID()] = true
			}
		}
		return stamped
	})
	return a, nil
}

// Traits implements applier.Applier. Any manifest may ask for server-side apply.
func (a *Applier) Traits() applier.Traits {
	traits := applier.Traits{Name: Name, Manager: manager, ServerSide: true}
	if a.appHas(force) {
		traits.Caveat = "Argo CD reads " + force + " only from an object's annotation, so as a sync option of the Application it does nothing."
	}
	return traits
}

// Phase implements applier.Applier. Argo CD cannot tell an install from an upgrade.
func (a *Applier) Phase(m history.Manifest, _ applier.Verb) applier.Phase {
	switch h := hookOf(m.Object); {
	case a.SkipCRDs && m.Role == history.ChartCRD, isExcluded(m.Object.ID()):
		return applier.Never
	case h == nil:
		return applier.Main
	case h.runsAt(preSync):
		return applier.BeforeMain
	case h.runsAt(inSync):
		return applier.Main
	case h.runsAt(postSync):
		return applier.AfterMain
	}
	return applier.Never
}

// isExcluded reports whether the stock resource.exclusions hide an object from Argo CD.
func isExcluded(id object.ID) bool {
	return id.Is("", "Endpoints") || id.Is("discovery.k8s.io", "EndpointSlice") || id.Is("coordination.k8s.io", "Lease")
}

// Apply implements applier.Applier. Of several manifests for one object, only the last counts.
func (a *Applier) Apply(api applier.API, step applier.Step) (applier.Memory, error) {
	if step.Record.Idle || isExcluded(step.ID) {
		return step.Memory, nil
	}
	t, m := task{a, api, step}, history.Last(step.Manifests)
	switch h := hookOf(m.Object); {
	case a.Deleted:
		return step.Memory, t.cascade()
	case m.Object == nil || a.SkipCRDs && m.Role == history.ChartCRD:
		return step.Memory, t.prune()
	case h == nil:
		return step.Memory, t.write(m)
	case h.isSkip():
		return step.Memory, nil
	default:
		return step.Memory, t.runHook(m, h)
	}
}

// task is one sync's dealings with one object.
type task struct {
	*Applier
	api  applier.API
	step applier.Step
}

func (t task) get(apiVersion string) (object.Object, error) {
	return t.api.Do(apiserver.Request{Verb: apiserver.Get, ID: t.step.ID, APIVersion: apiVersion})
}

func (t task) delete() error {
	live, err := t.get("")
	if live != nil {
		_, err = t.api.Do(apiserver.Request{Verb: apiserver.Delete, ID: t.step.ID, APIVersion: live.APIVersion()})
	}
	return err
}

// stamped returns a manifest with the mark by which Argo CD knows its own objects.
func (t task) stamped(manifest object.Object) object.Object {
	id := t.step.ID
	if id.IsCRD() && !t.stampedCRDs()[id] {
		return manifest
	}
	if id.Namespace == "" {
		id.Namespace = t.namespace
	}
	return manifest.With(fmt.Sprintf("%s:%s/%s:%s/%s", t.application, id.Group, id.Kind, id.Namespace, id.Name), "metadata", "annotations", trackingAnnotation)
}

// isTracked reports whether a live object counts as an Application's. A mark that was copied from another object does not.
func isTracked(live object.Object) bool {
	mark := live.Annotation(trackingAnnotation)
	return strings.Contains(mark, "/"+live.Kind()+":") && strings.HasSuffix(mark, "/"+live.ID().Name) && len(live.List("metadata", "ownerReferences")) == 0
}

// prune deletes an object that the release no longer has. A sync that fails has pruned already, unless it prunes last.
func (t task) prune() error {
	if !t.prunes {
		return nil
	}
	live, err := t.get("")
	if err != nil || !isTracked(live) || isHook(live) || t.pruneOption(live) != "" || t.step.Failed && t.has(live, pruneLast) {
		return err
	}
	return t.delete()
}

// cascade is shouldBeDeleted in appcontroller.go. The object's word beats the Application's.
func (t task) cascade() error {
	live, err := t.get("")
	if err != nil || !isTracked(live) || t.step.ID.IsCRD() || slices.Contains(items(live, "helm.sh/resource-policy"), "keep") {
		return err
	}
	options := slices.Concat(items(live, optionsAnnotation), t.SyncOptions)
	if i := slices.IndexFunc(options, func(option string) bool { return strings.HasPrefix(option, "Delete=") }); i >= 0 && options[i] == "Delete=false" {
		return nil
	}
	return t.delete()
}

// PrunesBefore implements applier.EarlyPruner: each wave prunes first.
func (a *Applier) PrunesBefore(dropped, written object.Object) bool {
	return !a.has(dropped, pruneLast) && wave(dropped) <= wave(written)
}
