// Package cvo models OpenShift's cluster-version operator, with each minor
// release's own rules. It merges the fields it knows into the live object and
// keeps no record of earlier manifests, so it cannot tell what a release dropped.
package cvo

import (
	"github.com/vestige-k8s/vestige/internal/core/manifest"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver"
	"github.com/vestige-k8s/vestige/internal/sim/applier"
)

// Manager is the operator's name in managedFields.
const Manager = "cluster-version-operator"

// Applier is the operator of one release.
type Applier struct {
	applier.Simple
	version Version
}

// New returns the operator that applies options.Release.
func New(options applier.Options) (applier.Applier, error) {
	version, err := VersionOf(options.Release, options.CVOVersion)
	if err != nil {
		return nil, err
	}
	return Applier{version: version}, nil
}

// Traits implements applier.Applier.
func (Applier) Traits() applier.Traits {
	return applier.Traits{Name: "cvo", Manager: Manager, Reconciles: true, OpenShift: true, Platform: true, ForwardOnly: true}
}

// Apply implements applier.Applier. An object with no manifest is never touched.
func (a Applier) Apply(api applier.API, step applier.Step) (applier.Memory, error) {
	if IsGate(step.ID) {
		return step.Memory, nil
	}
	for i := range step.Manifests {
		m := &step.Manifests[i]
		deletes, err := a.version.Deletes(m.Object)
		switch {
		case err != nil:
			err = &manifest.Error{Position: m.Position, Cause: err.Error()}
		case !deletes:
			err = a.write(api, step.ID, m.Object)
		case step.Verb != applier.Install:
			err = remove(api, step.ID, m.Object)
		}
		if err != nil {
			return step.Memory, err
		}
	}
	return step.Memory, nil
}

func request(verb apiserver.Verb, id object.ID, required, body object.Object) apiserver.Request {
	return apiserver.Request{Verb: verb, ID: id, APIVersion: required.APIVersion(), Body: body, Manager: Manager, Manifest: required}
}

func (a Applier) write(api applier.API, id object.ID, required object.Object) error {
	existing, err := api.Do(request(apiserver.Get, id, required, nil))
	switch {
	case err != nil:
	case existing == nil:
		_, err = api.Do(request(apiserver.Create, id, required, a.version.Merge.toCreate(required)))
	case !CreateOnly(required):
		if merged, changed := a.version.Merge.merge(existing, required); changed {
			_, err = api.Do(request(apiserver.Update, id, required, merged))
		}
	}
	return err
}

func remove(api applier.API, id object.ID, required object.Object) error {
	existing, err := api.Do(request(apiserver.Get, id, required, nil))
	if err == nil && existing != nil {
		_, err = api.Do(request(apiserver.Delete, id, required, nil))
	}
	return err
}

func (m Minor) typed(required object.Object) (typedKind, bool) {
	kind, ok := m.typedKinds()[typeName{required.APIVersion(), required.Kind()}]
	return kind, ok
}

func (m Minor) toCreate(required object.Object) object.Object {
	if kind, _ := m.typed(required); kind.onCreate != nil && required.Map("spec") != nil {
		return required.With(kind.onCreate(required.Map("spec")), "spec")
	}
	return required
}

// Reconciled returns a manifest with the defaults that the operator adds on its second pass.
func (v Version) Reconciled(required object.Object) object.Object {
	merged, _ := v.Merge.merge(required, required)
	return merged
}

func (m Minor) merge(existing, required object.Object) (object.Object, bool) {
	if kind, ok := m.typed(required); ok {
		return kind.fields.Merge(existing, required)
	}
	return m.mergeGeneric(existing, required)
}
