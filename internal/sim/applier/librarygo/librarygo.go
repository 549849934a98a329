// Package librarygo models how OpenShift's operators apply their operands: the
// functions in pkg/operator/resource/resourceapply of openshift/library-go, as of
// 4.20. Each operator vendors its own snapshot, so no release has rules of its own.
package librarygo

import (
	"github.com/vestige-k8s/vestige/internal/core/manifest"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver"
	"github.com/vestige-k8s/vestige/internal/sim/applier"
	"github.com/vestige-k8s/vestige/internal/sim/applier/cvo"
	"github.com/vestige-k8s/vestige/internal/sim/applier/merge"
)

// Manager stands for the operator's name in managedFields.
const Manager = "operator"

// Applier is an operator that uses library-go.
type Applier struct {
	applier.Simple
	// payload is the cluster-version operator beside it, which can delete for it.
	payload cvo.Version
}

// New returns the applier for options.Release.
func New(options applier.Options) (applier.Applier, error) {
	version, err := cvo.VersionOf(options.Release, options.CVOVersion)
	if err != nil {
		return nil, err
	}
	return Applier{payload: version}, nil
}

// Traits implements applier.Applier.
func (Applier) Traits() applier.Traits {
	return applier.Traits{Name: "library-go", Reconciles: true, OpenShift: true}
}

// Apply implements applier.Applier. An object with no manifest is never touched.
func (Applier) Apply(api applier.API, step applier.Step) (applier.Memory, error) {
	for i := range step.Manifests {
		required := step.Manifests[i].Object
		if step.ID.IsSecret() {
			var err error
			if required, err = foldStringData(required); err != nil {
				return step.Memory, &manifest.Error{Position: step.Manifests[i].Position, Cause: err.Error()}
			}
		}
		if err := (client{api, step.ID, required}).apply(kindOf(step.ID)); err != nil {
			return step.Memory, err
		}
	}
	return step.Memory, nil
}

// client sends requests about one object.
type client struct {
	api      applier.API
	id       object.ID
	required object.Object
}

func (c client) do(verb apiserver.Verb, body object.Object) (object.Object, error) {
	return c.api.Do(apiserver.Request{Verb: verb, ID: c.id, APIVersion: c.required.APIVersion(), Body: body, Manager: Manager, Manifest: c.required})
}

func (c client) apply(k *kind) error {
	required := c.required
	existing, err := c.do(apiserver.Get, nil)
	if err != nil {
		return err
	}
	if existing == nil {
		if !k.createsMarkers {
			required = withoutMarkers(required)
		}
		_, err = c.do(apiserver.Create, required)
		return err
	}
	merged, changed := k.merge(existing, required)
	if !changed {
		return nil
	}
	if c.id.IsSecret() && secretType(merged) != secretType(existing) {
		return c.recreate(merged)
	}
	_, err = c.do(apiserver.Update, merged)
	if refusal := apiserver.AsRefusal(err); refusal != nil && k.recreates && refusal.Reason == apiserver.Immutable {
		return c.recreate(merged)
	}
	return err
}

func (c client) recreate(merged object.Object) error {
	if _, err := c.do(apiserver.Delete, nil); err != nil {
		return err
	}
	for _, field := range [...]string{"resourceVersion", "uid", "managedFields"} {
		merged = merged.Without("metadata", field)
	}
	_, err := c.do(apiserver.Create, merged)
	return err
}

func withoutMarkers(o object.Object) object.Object {
	for _, field := range [...]string{"labels", "annotations"} {
		for key := range o.Map("metadata", field) {
			if merge.IsMarker(key) {
				o = o.Without("metadata", field, key)
			}
		}
	}
	for _, owner := range o.Items("metadata", "ownerReferences") {
		if uid := owner.Text("uid"); merge.IsMarker(uid) {
			o = o.WithAt(object.Path{"metadata", "ownerReferences", "uid=" + uid}, nil)
		}
	}
	return o
}
