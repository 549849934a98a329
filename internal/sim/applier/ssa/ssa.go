// Package ssa models forced server-side apply: the bare request, as a controller
// sends it, and kubectl's, which also takes over from client-side apply.
package ssa

import (
	"cmp"
	"errors"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/csaupgrade"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver"
	"github.com/vestige-k8s/vestige/internal/sim/applier"
	"github.com/vestige-k8s/vestige/internal/sim/applier/explain"
	"github.com/vestige-k8s/vestige/internal/sim/applier/prune"
)

const (
	defaultManager = "kubectl"
	// annotationManager holds the last-applied annotation after a migration, so that client-side apply still works.
	annotationManager = "kubectl-last-applied"
)

// Applier applies as one field manager.
type Applier struct {
	applier.Simple
	name, manager string
	migrates      bool
	pruning       prune.Policy
}

// New returns `kubectl apply --server-side --force-conflicts`, as in kubectl 1.34.
func New(options applier.Options) (applier.Applier, error) {
	name := "ssa"
	if options.Manager != "" {
		name += ":" + options.Manager
	}
	return &Applier{name: name, manager: cmp.Or(options.Manager, defaultManager), migrates: true, pruning: prune.Policy(options.Prune)}, nil
}

// NewRaw returns the applier that sends the apply request alone.
func NewRaw(options applier.Options) (applier.Applier, error) {
	if options.Manager == "" {
		return nil, errors.New("applier raw-ssa needs the controller's field manager, as in raw-ssa:my-operator")
	}
	return &Applier{name: "raw-ssa:" + options.Manager, manager: options.Manager, pruning: prune.Policy(options.Prune)}, nil
}

// Traits implements applier.Applier.
func (a *Applier) Traits() applier.Traits {
	return applier.Traits{Name: a.name, Manager: a.manager, ServerSide: true, Caveat: a.pruning.Caveat()}
}

// Apply implements applier.Applier.
func (a *Applier) Apply(api applier.API, step applier.Step) (applier.Memory, error) {
	return a.pruning.Apply(api, step, func(manifest object.Object) error {
		if a.migrates {
			return Apply(api, step.ID, manifest, a.manager)
		}
		_, err := api.Do(Forced(step.ID, manifest, a.manager))
		return err
	})
}

// Forced returns the request that applies a manifest and takes the fields in conflict.
func Forced(id object.ID, manifest object.Object, manager string) apiserver.Request {
	return apiserver.Request{
		Verb: apiserver.Patch, PatchType: types.ApplyPatchType, ID: id, APIVersion: manifest.APIVersion(),
		Body: manifest, Manifest: manifest, Manager: manager, Force: true,
	}
}

// Apply applies one manifest as kubectl does.
func Apply(api applier.API, id object.ID, manifest object.Object, manager string) error {
	r := Forced(id, manifest, manager)
	live, err := api.Do(r)
	if err != nil {
		return err
	}
	// kubectl only warns if the migration is refused.
	err = migrate(api, r, live)
	if apiserver.AsRefusal(err) == nil {
		return err
	}
	return nil
}

// migrate gives the manager all that client-side apply owns and applies again, which removes what the manifest lacks.
func migrate(api applier.API, apply apiserver.Request, live object.Object) (err error) {
	text := live.Annotation(object.LastApplied)
	if text == "" {
		return nil
	}
	if apply.Manager == defaultManager && len(annotationOwners(live, metav1.ManagedFieldsOperationApply)) == 0 {
		keep := apply
		keep.Manager, keep.Force = annotationManager, false
		keep.Body = object.Object{"apiVersion": live.APIVersion(), "kind": live.Kind()}.
			With(live.Name(), "metadata", "name").With(text, "metadata", "annotations", object.LastApplied)
		if live, err = api.Do(keep); err != nil {
			return err
		}
	}
	taken, err := TakeOver(api, live, annotationOwners(live, metav1.ManagedFieldsOperationUpdate), apply.Manager)
	if taken && err == nil {
		_, err = api.Do(apply)
	}
	return err
}

// TakeOver moves what the updaters own into a manager's apply entry, and reports whether there was anything.
func TakeOver(api applier.API, live object.Object, updaters sets.Set[string], manager string) (bool, error) {
	operations, err := csaupgrade.UpgradeManagedFieldsPatch(&unstructured.Unstructured{Object: live}, updaters, manager)
	if err != nil || operations == nil {
		return false, err
	}
	_, err = api.Do(apiserver.Request{
		Verb: apiserver.Patch, PatchType: types.JSONPatchType, ID: live.ID(), APIVersion: live.APIVersion(), Operations: operations, Manager: manager,
	})
	return true, err
}

func annotationOwners(live object.Object, operation metav1.ManagedFieldsOperationType) sets.Set[string] {
	annotation := fieldpath.NewSet(fieldpath.MakePathOrDie("metadata", "annotations", object.LastApplied))
	owners := sets.New[string]()
	for _, entry := range csaupgrade.FindFieldsOwners((&unstructured.Unstructured{Object: live}).GetManagedFields(), operation, annotation) {
		owners.Insert(entry.Manager)
	}
	return owners
}

// Explain implements applier.Applier.
func (a *Applier) Explain(c applier.Case) applier.Explanation {
	return a.pruning.Explain(a, c, func(c applier.Case) string { return explain.ServerSide(c, a.manager) })
}
