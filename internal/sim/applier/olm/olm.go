// Package olm models how Operator Lifecycle Manager, v0 and v1, installs and upgrades a bundle.
package olm

import (
	"maps"

	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver"
	"github.com/vestige-k8s/vestige/internal/sim/applier"
)

const manager = "catalog"

// Caveat tells the reader of a report how far to trust this model.
const Caveat = "The olm applier follows the source of OLM v0 as of August 2026 and is unverified on a cluster: in particular that a dropped CRD, " +
	"cluster-scoped object, or ServiceAccount, Role or RoleBinding shipped as a bundle file stays. Older versions may differ. OLM v1 does: see --applier olm1."

// Applier is OLM v0. The zero value is ready.
type Applier struct{ applier.Simple }

// New returns the applier.
func New(applier.Options) (applier.Applier, error) { return Applier{}, nil }

// Traits implements applier.Applier.
func (Applier) Traits() applier.Traits {
	return applier.Traits{Name: "olm", Manager: manager, ForwardOnly: true, Caveat: Caveat}
}

// Apply creates an object or overwrites it whole, and deletes a dropped one that the old operator owned.
func (Applier) Apply(api applier.API, step applier.Step) (applier.Memory, error) {
	memory := step.Memory
	if len(step.Manifests) == 0 {
		if !memory.Prunable || step.Failed {
			return memory, nil
		}
		memory.Prunable = false
		_, err := api.Do(apiserver.Request{Verb: apiserver.Delete, ID: step.ID})
		return memory, err
	}
	for _, m := range step.Manifests {
		if err := write(api, step.ID, m.Object); err != nil {
			return step.Memory, err
		}
		memory.Prunable = owned(step.ID, m.Role)
	}
	return memory, nil
}

// write updates the whole object. For some kinds OLM sends a patch instead, but
// one from the live object to the new, which comes to the same.
func write(api applier.API, id object.ID, desired object.Object) error {
	request := apiserver.Request{Verb: apiserver.Get, ID: id, APIVersion: desired.APIVersion(), Manager: manager}
	live, err := api.Do(request)
	if err != nil {
		return err
	}
	request.Verb, request.Body = apiserver.Create, desired
	if live != nil {
		request.Verb, request.Body = apiserver.Update, carryOver(id, live, desired)
	}
	_, err = api.Do(request)
	return err
}

func carryOver(id object.ID, live, desired object.Object) object.Object {
	if version := live.Text("metadata", "resourceVersion"); version != "" {
		desired = desired.With(version, "metadata", "resourceVersion")
	}
	if !isServiceAccount(id) {
		return desired
	}
	if annotations := maps.Clone(live.Map("metadata", "annotations")); len(annotations) > 0 {
		maps.Copy(annotations, desired.Map("metadata", "annotations"))
		desired = desired.With(annotations, "metadata", "annotations")
	}
	if secrets := live["secrets"]; secrets != nil {
		return desired.With(secrets, "secrets")
	}
	return desired.Without("secrets")
}

// owned reports whether an object goes when the ClusterServiceVersion that shipped it does.
func owned(id object.ID, role history.Role) bool {
	return role == history.Embedded || id.Namespace != "" && !isServiceAccount(id) && !isRBAC(id)
}

func isServiceAccount(id object.ID) bool { return id.Is("", "ServiceAccount") }
func isRBAC(id object.ID) bool           { return id.Group == "rbac.authorization.k8s.io" }
