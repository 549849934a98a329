package helm

import (
	"k8s.io/apimachinery/pkg/types"

	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver/builtin"
	"github.com/vestige-k8s/vestige/internal/sim/applier/patch"
)

// strategicKind returns nil for the kinds that Helm has no patch strategy for.
func strategicKind(o object.Object) *builtin.Kind {
	gvk := o.GVK()
	if gvk.Group == "apiregistration.k8s.io" || gvk.Group == object.CRDGroup && gvk.Version == "v1beta1" {
		return nil
	}
	return builtin.Lookup(gvk)
}

// clientSidePatch is a three-way patch for a built-in kind. For any other it is
// the difference of the two manifests, whatever the cluster holds.
func clientSidePatch(original, wanted, live object.Object) (r apiserver.Request, err error) {
	r = apiserver.Request{Verb: apiserver.Patch, APIVersion: wanted.APIVersion(), Manifest: wanted, PatchType: types.MergePatchType}
	if kind := strategicKind(wanted); kind != nil {
		r.PatchType = types.StrategicMergePatchType
		r.Body, err = patch.Create(kind, original, wanted, live.Without("metadata", "managedFields"))
	} else {
		r.Body, err = patch.Create(nil, original, wanted, nil)
	}
	return r, err
}
