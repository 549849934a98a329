package argocd

import (
	"cmp"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/ownership"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver"
	"github.com/vestige-k8s/vestige/internal/sim/applier/kubectl"
	"github.com/vestige-k8s/vestige/internal/sim/applier/ssa"
)

// forcedServerSide is the refusal of two options that kubectl does not take together.
const forcedServerSide apiserver.Reason = "forced-server-side"

// write is applyObject in sync_context.go.
func (t task) write(m history.Manifest) error {
	if m.NamedAnew() {
		if err := t.delete(); err != nil {
			return err
		}
	}
	id, manifest := t.step.ID, t.stamped(m.Object)
	live, err := t.get(manifest.APIVersion())
	if err != nil {
		return err
	}
	if live != nil && !isHook(manifest) {
		if t.appHas(outOfSyncOnly) && t.isInSync(m, manifest, live) {
			return nil
		}
		if t.appHas(respectIgnored) {
			manifest = t.withIgnored(id, manifest, live)
		}
	}
	if t.isServerSide(manifest) && live != nil && !t.appHas(noMigration) {
		if _, err := ssa.TakeOver(t.api, live, sets.New(cmp.Or(t.MigrationManager, ownership.ClientSideApply)), manager); err != nil {
			return err
		}
	}
	forces := annotated(manifest, force) || annotated(live, force)
	switch {
	case t.has(manifest, replace) || annotated(live, replace):
		return t.replace(manifest, live, forces)
	case t.isServerSide(manifest) && forces:
		return &apiserver.Refusal{Reason: forcedServerSide, Message: "error validating options: --force cannot be used with --server-side"}
	case t.isServerSide(manifest):
		return ssa.Apply(t.api, id, manifest, manager)
	}
	if err := t.reconcileRBAC(manifest, live); err != nil {
		return err
	}
	if err := kubectl.Apply(t.api, id, manifest, manager); !forces || live == nil || !apiserver.AsRefusal(err).IsInvalid() {
		return err
	}
	if err := t.delete(); err != nil {
		return err
	}
	return kubectl.Apply(t.api, id, manifest, manager)
}

// replace never deletes a CRD or a Namespace, whose contents would go too.
func (t task) replace(manifest, live object.Object, forces bool) error {
	id := t.step.ID
	r := apiserver.Request{Verb: apiserver.Update, ID: id, APIVersion: manifest.APIVersion(), Body: manifest, Manifest: manifest, Manager: manager}
	if live == nil || forces && !id.IsCRD() && !id.IsNamespace() {
		if err := t.delete(); err != nil {
			return err
		}
		r.Verb = apiserver.Create
	}
	_, err := t.api.Do(r)
	return err
}

// reconcileRBAC is `kubectl auth reconcile`, but for the rules and subjects that it adds, which the apply after it sets anyway.
func (t task) reconcileRBAC(manifest, live object.Object) error {
	if manifest.APIVersion() != "rbac.authorization.k8s.io/v1" {
		return nil
	}
	r := apiserver.Request{Verb: apiserver.Create, ID: t.step.ID, APIVersion: manifest.APIVersion(), Body: manifest, Manifest: manifest, Manager: program}
	switch {
	case live == nil:
	case live.Text("roleRef", "kind") != manifest.Text("roleRef", "kind") || live.Text("roleRef", "name") != manifest.Text("roleRef", "name"):
		if err := t.delete(); err != nil {
			return err
		}
	default:
		r.Verb, r.Body = apiserver.Update, live
		if manifest["aggregationRule"] == nil {
			r.Body = r.Body.Without("aggregationRule")
		}
		for _, field := range [...]string{"labels", "annotations"} {
			for key, value := range manifest.TextMap("metadata", field) {
				if live.Get("metadata", field, key) == nil {
					r.Body = r.Body.With(value, "metadata", field, key)
				}
			}
		}
		if object.Equal(r.Body, live) {
			return nil
		}
	}
	_, err := t.api.Do(r)
	return err
}

// isInSync is Argo CD's default diff: a client-side apply, tried in memory, would change nothing.
func (t task) isInSync(m history.Manifest, manifest, live object.Object) bool {
	if t.isDrawnAnew(m) || !isTracked(live) && isTracked(manifest) {
		return false
	}
	slot := &apiserver.Slot{Server: new(apiserver.Server), Stored: live, CRD: t.step.CRD}
	err := kubectl.Apply(slot, t.step.ID, t.withIgnored(t.step.ID, manifest, live), manager)
	return err == nil && len(object.Diff(live.Content(), slot.Stored.Content(), nil)) == 0
}
