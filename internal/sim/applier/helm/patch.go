package helm

import (
	"errors"
	"fmt"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/strategicpatch"

	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver/builtin"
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
	// The library trusts merge keys to be comparable.
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("failed to create patch: %v", cause)
		}
	}()
	r = apiserver.Request{Verb: apiserver.Patch, APIVersion: wanted.APIVersion(), Manifest: wanted, PatchType: types.MergePatchType}
	originalJSON, originalErr := json.Marshal(original)
	wantedJSON, wantedErr := json.Marshal(wanted)
	if err := errors.Join(originalErr, wantedErr); err != nil {
		return r, err
	}
	var patch []byte
	if kind := strategicKind(wanted); kind != nil {
		r.PatchType = types.StrategicMergePatchType
		patch, err = threeWay(kind, originalJSON, wantedJSON, live)
	} else {
		patch, err = jsonpatch.CreateMergePatch(originalJSON, wantedJSON)
	}
	if err != nil {
		return r, fmt.Errorf("failed to create patch: %w", err)
	}
	var body map[string]any
	err = json.Unmarshal(patch, &body)
	r.Body = body
	return r, err
}

func threeWay(kind *builtin.Kind, original, wanted []byte, live object.Object) ([]byte, error) {
	current, err := json.Marshal(live.Without("metadata", "managedFields"))
	if err != nil {
		return nil, err
	}
	return strategicpatch.CreateThreeWayMergePatch(original, wanted, current, kind.PatchMeta(), true)
}
