package apiserver

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"

	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver/convert"
)

// recordUpdate gives the manager the fields that a create, update or patch changes.
func (e *endpoint) recordUpdate(live, next, written object.Object, manager string) (object.Object, error) {
	if DroppedVersions(e.crd, live) != nil && DroppedVersions(e.crd, next) != nil {
		return withOwners(next, live.Items("metadata", "managedFields")), nil
	}
	var schemas standIns
	fields, before, err := e.fieldManager(schemas.hide(live))
	if err != nil {
		return nil, err
	}
	decoded := next
	if e.kind != nil {
		decoded = e.kind.Decoded(next, written)
	}
	after, err := fields.Update(before, scratch(schemas.hide(decoded)), manager)
	if err != nil {
		return withOwners(next, live.Items("metadata", "managedFields")), nil //nolint:nilerr // The server too keeps the old owners when an object does not fit its schema.
	}
	return withOwners(next, content(after).Items("metadata", "managedFields")), nil
}

// fieldManager returns the library's field manager, and the object that it starts from.
func (e *endpoint) fieldManager(live object.Object) (*managedfields.FieldManager, runtime.Object, error) {
	versions := versions{e}
	fields, err := managedfields.NewDefaultFieldManager(typeConverter{e}, versions, versions, versions, e.gvk, e.gvk.GroupVersion(), "", nil)
	if err != nil {
		return nil, nil, err
	}
	if live == nil {
		empty, err := versions.New(e.gvk)
		return fields, empty, err
	}
	// The library tells an update from a create by the UID.
	return fields, scratch(live.Without("status").With("stored", "metadata", "uid")), nil
}

// withOwners sets managedFields without times and in a fixed order, so that equal histories give equal states.
func withOwners(o object.Object, entries []object.Object) object.Object {
	if len(entries) == 0 {
		return o.Without("metadata", "managedFields")
	}
	slices.SortFunc(entries, func(a, b object.Object) int {
		return cmp.Or(cmp.Compare(a.Text("operation"), b.Text("operation")),
			cmp.Compare(a.Text("manager"), b.Text("manager")), cmp.Compare(a.APIVersion(), b.APIVersion()))
	})
	owners := make([]any, len(entries))
	for i, entry := range entries {
		owners[i] = map[string]any(entry.Without("time"))
	}
	return o.With(owners, "metadata", "managedFields")
}

// scratch copies as much of o as the library changes in place: the top and the metadata.
func scratch(o object.Object) *unstructured.Unstructured {
	metadata := object.Object{}
	maps.Copy(metadata, o.Map("metadata"))
	return &unstructured.Unstructured{Object: o.With(metadata, "metadata")}
}

func content(o runtime.Object) object.Object { return o.(runtime.Unstructured).UnstructuredContent() }

// versions creates and converts objects for the field manager.
type versions struct{ *endpoint }

func (v versions) New(gvk schema.GroupVersionKind) (runtime.Object, error) {
	var empty object.Object
	if v.kind != nil {
		var err error
		if empty, err = v.kind.Empty(); err != nil {
			return nil, err
		}
	}
	created := scratch(empty.Without("status"))
	created.SetGroupVersionKind(gvk)
	return created, nil
}

func (v versions) ConvertToVersion(in runtime.Object, target runtime.GroupVersioner) (runtime.Object, error) {
	version, ok := target.(schema.GroupVersion)
	if !ok {
		return nil, fmt.Errorf("cannot convert to %v", target)
	}
	// The library makes up a hub version within the object's old group, which may not exist.
	if from := content(in).GVK(); version.Group != v.gvk.Group && version.Group == from.Group {
		return in, nil
	}
	return scratch(convert.To(content(in), version.String())), nil
}

// Default leaves the work to decode, which follows.
func (versions) Default(runtime.Object) {}

func (versions) Convert(_, _, _ any) error { return errors.ErrUnsupported }

func (versions) ConvertFieldLabel(schema.GroupVersionKind, string, string) (string, string, error) {
	return "", "", errors.ErrUnsupported
}
