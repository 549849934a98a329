package flux

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/go-openapi/jsonpointer"
	"k8s.io/apimachinery/pkg/types"

	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/ownership"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver"
	"github.com/vestige-k8s/vestige/internal/sim/applier"
)

type operation struct {
	Op    string            `json:"op"`
	Path  string            `json:"path"`
	Value []ownership.Entry `json:"value,omitempty"`
}

// cleanUp removes the bookkeeping of kubectl and of older versions of Flux, and takes over
// their fields, so that the next apply removes those that the manifest lacks. It reports whether there was any.
func cleanUp(api applier.API, id object.ID, live object.Object) (bool, error) {
	var operations []operation
	for _, path := range [...][2]string{
		{"annotations", object.LastApplied}, {"annotations", group + "checksum"}, {"annotations", "fluxcd.io/sync-checksum"}, {"labels", "fluxcd.io/sync-gc-mark"},
	} {
		if live.Get("metadata", path[0], path[1]) != nil {
			operations = append(operations, operation{Op: "remove", Path: "/metadata/" + path[0] + "/" + jsonpointer.Escape(path[1])})
		}
	}
	if slices.ContainsFunc(ownership.Entries(live), isTakenOver) {
		entries, err := takeOver(live)
		if err != nil {
			return false, err
		}
		operations = append(operations, operation{"replace", "/metadata/managedFields", entries})
	}
	if operations == nil {
		return false, nil
	}
	patch, err := json.Marshal(operations)
	if err == nil {
		_, err = api.Do(apiserver.Request{
			Verb: apiserver.Patch, PatchType: types.JSONPatchType, ID: id, APIVersion: live.APIVersion(), Operations: patch, Manager: manager,
		})
	}
	return true, err
}

func isTakenOver(e ownership.Entry) bool {
	name := e.Manager()
	return e.Subresource() == "" && (strings.HasPrefix(name, "kubectl") ||
		e.Operation() == ownership.Update && (strings.HasPrefix(name, ownership.BeforeFirstApply) || strings.HasPrefix(name, manager)))
}

// takeOver returns the managedFields with those entries merged into the controller's own.
func takeOver(live object.Object) (entries []ownership.Entry, err error) {
	own := ownership.Applied(live, manager)
	for _, e := range ownership.Entries(live) {
		switch {
		case e.Manager() == manager && e.Operation() == ownership.Apply:
		case !isTakenOver(e):
			entries = append(entries, e)
		case own == nil:
			own = ownership.Entry(object.Object(e).With(manager, "manager").With(ownership.Apply, "operation"))
		default:
			if own, err = own.Union(e); err != nil {
				return nil, err
			}
		}
	}
	return append(entries, own), nil
}
