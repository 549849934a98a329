package apiserver

import (
	"errors"
	"fmt"
	"maps"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver/strategic"
)

func (e *endpoint) patch(live object.Object, r Request) (object.Object, error) {
	switch {
	case r.PatchType == types.MergePatchType:
		return mergePatch(live, r.Body), nil
	case r.PatchType == types.JSONPatchType:
		return jsonPatch(live, r.Operations)
	case r.PatchType == types.StrategicMergePatchType && e.kind != nil:
		return e.strategicPatch(live, r.Body)
	}
	return nil, fmt.Errorf("%s does not take a patch of type %q", e.id, r.PatchType)
}

func (e *endpoint) strategicPatch(live, patch object.Object) (object.Object, error) {
	patched, err := strategic.Apply(e.kind.PatchMeta(), live, patch)
	switch {
	case errors.Is(err, strategic.ErrMalformed):
		return nil, fmt.Errorf("%s: %w", e.id, err)
	case err != nil:
		// Lists with repeated or missing keys can be created, but not always patched.
		return nil, PatchRefusal(e.id, err)
	}
	return patched, nil
}

// PatchRefusal is the refusal for a patch that cannot be computed or applied.
func PatchRefusal(id object.ID, err error) *Refusal {
	message := err.Error()
	if id.IsSecret() {
		message = "the patch does not apply to " + id.String()
	}
	return &Refusal{Reason: Invalid, Message: message, PatchFailed: true}
}

// mergePatch is RFC 7386 on maps. The library's works on bytes, so it would share nothing.
func mergePatch(o, patch object.Object) object.Object {
	out := make(object.Object, len(o)+len(patch))
	maps.Copy(out, o)
	for key, change := range patch {
		switch change := change.(type) {
		case nil:
			delete(out, key)
		case map[string]any:
			out[key] = map[string]any(mergePatch(o.Map(key), change))
		default:
			// Unlike the RFC, the server's library drops the null fields of a list's items.
			out[key] = object.Object{key: change}.WithoutNulls()[key]
		}
	}
	return out
}

func jsonPatch(live object.Object, operations []byte) (object.Object, error) {
	patch, err := jsonpatch.DecodePatch(operations)
	if err != nil {
		return nil, fmt.Errorf("reading the JSON patch: %w", err)
	}
	// Clients replace the resource version as a precondition, so there must be one.
	data, err := json.Marshal(live.With("", "metadata", "resourceVersion"))
	if err != nil {
		return nil, err
	}
	if data, err = patch.Apply(data); err != nil {
		return nil, fmt.Errorf("applying the JSON patch: %w", err)
	}
	var patched map[string]any
	err = json.Unmarshal(data, &patched)
	return patched, err
}
