package apiserver

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/ownership"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver/builtin"
)

// apply is server-side apply.
func (e *endpoint) apply(live object.Object, r Request) (object.Object, error) {
	if !e.server.TrackOwnership {
		return nil, errors.New("server-side apply needs a server that tracks field ownership")
	}
	if refusal := e.undeclared(r); refusal != nil {
		return nil, refusal
	}
	if dropped := DroppedVersions(e.crd, live); dropped != nil {
		return nil, &Refusal{Reason: DroppedVersion, Message: "request to convert CR to an invalid group/version: " + ownership.Entries(live)[dropped[0]].APIVersion()}
	}
	intent, err := e.intent(r.Body)
	if err != nil {
		return nil, err
	}
	var schemas standIns
	fields, before, err := e.fieldManager(schemas.hide(live))
	if err != nil {
		return nil, err
	}
	after, err := fields.Apply(before, scratch(schemas.hide(intent)), r.Manager, r.Force)
	if apierrors.IsConflict(err) {
		return nil, conflict(err)
	} else if err != nil {
		return nil, e.applyError(live, r, err)
	}
	if refusal := e.emptied(live, intent, content(after)); refusal != nil {
		return nil, refusal
	}
	next, err := e.decode(schemas.restore(content(after)))
	if err != nil {
		return nil, err
	}
	return withOwners(next, next.Items("metadata", "managedFields")), nil
}

// intent returns an apply patch without the faults that would fail a fresh
// install too, and so say nothing about upgrades: unknown fields and repeated keys.
func (e *endpoint) intent(body object.Object) (object.Object, error) {
	body = e.writable(body).Without("metadata", "managedFields")
	if e.kind == nil {
		return e.custom().prune(body), nil
	}
	return e.kind.Declared(body)
}

// Undeclared returns a field for which a server refuses any apply of a manifest, or nil. The CRD is nil for a built-in kind.
func (s *Server) Undeclared(crd, o object.Object) object.Path {
	o = o.Without("status")
	if kind := builtin.Lookup(o.GVK()); kind != nil && !o.ID().IsCRD() {
		if declared, err := kind.Declared(o); err == nil {
			return firstDropped(nil, map[string]any(o.WithoutNulls()), map[string]any(declared))
		}
	} else if pruned, _ := s.Misfits(crd, o.WithoutNulls()); len(pruned) > 0 {
		return pruned[0]
	}
	return nil
}

// undeclared refuses an apply patch with a field that the release's own CRD has and the cluster's older one lacks.
func (e *endpoint) undeclared(r Request) *Refusal {
	shipped := e.server.customSchema(r.ShippedCRD, e.gvk.Version)
	if e.kind != nil || shipped == nil || shipped == e.custom() {
		return nil
	}
	wanted := shipped.prune(r.Body.Without("status"))
	path := firstDropped(nil, map[string]any(wanted), map[string]any(e.custom().prune(wanted)))
	if path == nil {
		return nil
	}
	return &Refusal{Reason: NoSuchKind, Path: NamedField(path.String()), Message: fmt.Sprintf(
		"failed to create typed patch object (%s/%s; %s): .%s: field not declared in schema", e.id.Namespace, e.id.Name, e.gvk, path)}
}

// emptied refuses a custom resource in which removing a map's or list's last entry left a null that its schema forbids.
func (e *endpoint) emptied(live, intent, merged object.Object) *Refusal {
	custom := e.custom()
	if e.kind != nil || custom == nil || live == nil || !object.Same(intent.WithoutNulls(), intent) || object.Same(merged.WithoutNulls(), merged) {
		return nil
	}
	merged = merged.Without("metadata")
	path := firstDropped(nil, map[string]any(merged), map[string]any(custom.coerceAnew(merged)))
	if path == nil {
		return nil
	}
	kind := "object"
	if before, _ := live.At(path); reflect.ValueOf(before).Kind() == reflect.Slice {
		kind = "array"
	}
	fault := field.Invalid(field.NewPath(path.String()), "null", fmt.Sprintf(`%s in body must be of type %s: "null"`, path, kind))
	return &Refusal{
		Reason: Invalid, Path: NamedField(path.String()), Fields: []object.Path{keyed(live, path)},
		Message: apierrors.NewInvalid(e.gvk.GroupKind(), e.id.Name, field.ErrorList{fault}).Error(),
	}
}

// firstDropped returns the first field that pruning removed from a value, or nil.
func firstDropped(path object.Path, whole, pruned any) object.Path {
	switch whole := whole.(type) {
	case map[string]any:
		pruned, _ := pruned.(map[string]any)
		for _, key := range slices.Sorted(maps.Keys(whole)) {
			if _, kept := pruned[key]; !kept {
				return path.Child(key)
			}
			if dropped := firstDropped(path.Child(key), whole[key], pruned[key]); dropped != nil {
				return dropped
			}
		}
	case []any:
		for i, item := range pruned.([]any) {
			if dropped := firstDropped(path.Child(strconv.Itoa(i)), whole[i], item); dropped != nil {
				return dropped
			}
		}
	}
	return nil
}

// applyError is a refusal if a fresh install takes the patch: then the old object or the old CRD is at fault.
func (e *endpoint) applyError(live object.Object, r Request, err error) error {
	if e.id.IsSecret() {
		err = errors.New("a value of the Secret has the wrong type")
	}
	if live != nil || r.ShippedCRD != nil {
		fresh := e.withShippedCRD(r.ShippedCRD)
		r.ShippedCRD = nil
		if _, asCreate := fresh.apply(nil, r); asCreate == nil {
			return &Refusal{Reason: Invalid, Message: err.Error(), PatchFailed: true}
		}
	}
	return fmt.Errorf("server-side apply rejects the manifest: %w", err)
}
