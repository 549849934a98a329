// Package kubectl models `kubectl apply`: a three-way patch between the manifest,
// the live object, and the previous manifest as kept in an annotation.
package kubectl

import (
	"bytes"
	"fmt"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/ownership"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver/builtin"
	"github.com/vestige-k8s/vestige/internal/sim/applier"
	"github.com/vestige-k8s/vestige/internal/sim/applier/patch"
	"github.com/vestige-k8s/vestige/internal/sim/applier/prune"
)

const name = "kubectl"

// Applier follows pkg/cmd/apply in kubectl 1.34.
type Applier struct {
	applier.Simple
	pruning prune.Policy
}

// New returns the applier.
func New(options applier.Options) (applier.Applier, error) {
	return &Applier{pruning: prune.Policy(options.Prune)}, nil
}

// Traits implements applier.Applier.
func (a *Applier) Traits() applier.Traits {
	return applier.Traits{Name: name, Manager: ownership.ClientSideApply, Caveat: a.pruning.Caveat()}
}

// Apply implements applier.Applier.
func (a *Applier) Apply(api applier.API, step applier.Step) (applier.Memory, error) {
	return a.pruning.Apply(api, step, func(manifest object.Object) error { return Apply(api, step.ID, manifest, ownership.ClientSideApply) })
}

// Apply applies one manifest client-side, as a field manager.
func Apply(api applier.API, id object.ID, manifest object.Object, manager string) error {
	modified, err := annotated(manifest)
	if err != nil {
		return err
	}
	r := apiserver.Request{Verb: apiserver.Get, ID: id, APIVersion: manifest.APIVersion(), Manager: manager, Manifest: manifest}
	live, err := api.Do(r)
	if err != nil {
		return err
	}
	if live == nil {
		r.Verb, r.Body = apiserver.Create, modified.WithoutNulls()
	} else {
		r.Verb = apiserver.Patch
		if r.PatchType, r.Body, err = threeWay(modified, live); err != nil {
			return faultOrRefusal(id, manifest, err)
		} else if len(r.Body) == 0 {
			return nil
		}
	}
	_, err = api.Do(r)
	return err
}

// faultOrRefusal tells a broken manifest from lists that can be created but not patched.
func faultOrRefusal(id object.ID, manifest object.Object, err error) error {
	if kind := builtin.Lookup(manifest.GVK()); kind != nil {
		if _, fault := kind.Declared(manifest); fault != nil {
			return fault
		}
	}
	return apiserver.PatchRefusal(id, fmt.Errorf("error when creating patch: %w", err))
}

// annotated returns the manifest with itself as its last-applied annotation.
func annotated(manifest object.Object) (object.Object, error) {
	annotations := manifest.Map("metadata", "annotations").Without(object.LastApplied)
	if annotations == nil {
		annotations = object.Object{}
	}
	manifest = manifest.With(annotations, "metadata", "annotations")
	var text bytes.Buffer
	if err := json.NewEncoder(&text).Encode(manifest); err != nil {
		return nil, err
	}
	return manifest.With(text.String(), "metadata", "annotations", object.LastApplied), nil
}

// sides are the last applied, the modified and the live object.
type sides [3]object.Object

func (s sides) without(keys ...string) sides {
	return sides{s[0].Without(keys...), s[1].Without(keys...), s[2].Without(keys...)}
}

// threeWay spares the library, which works on text, the large parts whose outcome is plain.
func threeWay(modified, live object.Object) (types.PatchType, object.Object, error) {
	s := sides{ownership.LastApplied(live), modified, live.Without("metadata", "managedFields")}
	for key, value := range modified {
		// The merge patch library wants to see the object's identity.
		if _, isText := value.(string); !isText && object.Equal(value, s[0][key]) && object.Equal(value, live[key]) {
			s = s.without(key)
		}
	}
	replacedWhole := []object.Path{{"metadata", "annotations", object.LastApplied}}
	if modified.ID().IsCRD() && modified.Get("spec", "versions") != nil {
		replacedWhole = append(replacedWhole, object.Path{"spec", "versions"})
	}
	var plain object.Object
	for _, path := range replacedWhole {
		s = s.without(path...)
		if !object.Equal(modified.Get(path...), live.Get(path...)) {
			plain = plain.With(modified.Get(path...), path...)
		}
	}
	kind := builtin.Lookup(modified.GVK())
	body, err := patch.Create(kind, s[0], s[1], s[2])
	if kind == nil {
		return types.MergePatchType, body.Overlaid(plain), err
	}
	return types.StrategicMergePatchType, body.Overlaid(plain), err
}
