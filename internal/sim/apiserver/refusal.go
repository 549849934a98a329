package apiserver

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver/validation"
)

// refusal returns why a server would not store next in the place of live, which is nil for a create.
func (e *endpoint) refusal(live, next object.Object, r Request) *Refusal {
	var (
		faults []validation.Fault
		reason Reason
	)
	if e.kind == nil {
		faults, reason = e.customFaults(live, next, r)
	} else if live != nil {
		faults, reason = e.builtinFaults(live, next, r.Manifest)
	}
	if len(faults) == 0 {
		return nil
	}
	refusal := &Refusal{Reason: reason, Path: NamedField(faults[0].Field)}
	for _, fault := range faults[1:] {
		refusal.Others = append(refusal.Others, NamedField(fault.Field))
	}
	var errs field.ErrorList
	for _, fault := range faults {
		errs = append(errs, fault.Error)
		if len(fault.At) > 0 && (fault.Immutable || reason != Immutable) {
			refusal.Fields = append(refusal.Fields, keyed(next, fault.At))
		}
	}
	refusal.Fields = slices.CompactFunc(refusal.Fields, slices.Equal)
	if reason == Immutable {
		refusal.Changed = changedFields(live, next, refusal.Fields)
	}
	refusal.Message = apierrors.NewInvalid(e.gvk.GroupKind(), e.id.Name, errs).Error()
	return refusal
}

// builtinFaults returns those faults of an update that the history causes.
func (e *endpoint) builtinFaults(live, next, manifest object.Object) ([]validation.Fault, Reason) {
	invalid, changes := validation.Object(next), validation.Change(live, next)
	faults, reason := slices.Concat(invalid, changes), Invalid
	if e.id.Is("", "Service") || e.id.Is("apps", "DaemonSet") {
		// These two check the change before the object.
		faults = slices.Concat(changes, invalid)
	}
	if len(changes) > 0 {
		// Mending the merge would not help while an immutable field changes too.
		reason = Immutable
	}
	if e.id.IsCRD() {
		faults = append(faults, validation.StoredVersions(next)...)
		if len(invalid)+len(changes) == 0 {
			reason = StoredVersion
		}
	}
	if len(faults) == 0 {
		return nil, reason
	}
	old, own := validation.Object(live), validation.Object(e.created(manifest))
	// An image that a manifest leaves blank is for its user to fill in, and hides no other fault.
	if slices.ContainsFunc(slices.Concat(old, own), lacksImage) {
		old, own, faults = slices.DeleteFunc(old, lacksImage), slices.DeleteFunc(own, lacksImage), slices.DeleteFunc(faults, lacksImage)
	}
	switch {
	case len(old) > 0:
		// No cluster holds such an object.
		return nil, reason
	case len(own) > 0:
		// Those are not the history's doing, but mending them would leave an immutable change elsewhere.
		return slices.DeleteFunc(changes, func(change validation.Fault) bool {
			return slices.ContainsFunc(own, func(f validation.Fault) bool { return f.At.HasPrefix(change.At...) || change.At.HasPrefix(f.At...) })
		}), reason
	}
	return faults, reason
}

func lacksImage(f validation.Fault) bool {
	return f.Type == field.ErrorTypeRequired && f.At.Last() == "image"
}

// customFaults returns those faults of a custom resource that the history causes: by a rule
// that compares with the old object, by the merge, or because the cluster has an older CRD.
func (e *endpoint) customFaults(live, next object.Object, r Request) ([]validation.Fault, Reason) {
	held := e.custom()
	if held == nil || live == nil && r.ShippedCRD == nil || sameBody(live, next) {
		return nil, ""
	}
	fresh := e.withShippedCRD(r.ShippedCRD)
	shipped, created := cmp.Or(fresh.custom(), held), fresh.created(r.Manifest)
	outdated := !object.Equal(held.written, shipped.written)
	// Compiling a schema is slow, and most writes are a fresh install's.
	if !outdated && (live == nil || sameBody(next, created) && !held.checks.ComparesWithOld()) {
		return nil, ""
	}
	faults := held.checks.Faults(live, next)
	if len(faults) == 0 {
		return nil, ""
	}
	// A server lets an object keep the faults that it has.
	old, own := held.checks.Faults(nil, live), shipped.checks.Faults(nil, created)
	faults = slices.DeleteFunc(faults, func(f validation.Fault) bool { return f.Among(old) || !f.Immutable && f.AtFieldOf(own) })
	switch {
	case slices.ContainsFunc(faults, func(f validation.Fault) bool { return f.Immutable }):
		return faults, Immutable
	case outdated && len(faults) > 0 && !faults[0].AtFieldOf(shipped.checks.Faults(nil, next)):
		return faults, NoSuchKind
	}
	return faults, Invalid
}

// sameBody reports whether two objects are equal but for their metadata.
func sameBody(a, b object.Object) bool {
	return object.Equal(a.Without("metadata"), b.Without("metadata"))
}

// created returns a manifest as a fresh install stores it; nil if that is unknown.
func (e *endpoint) created(manifest object.Object) object.Object {
	if manifest.APIVersion() != e.apiVersion {
		return nil
	}
	decoded, err := e.decode(manifest)
	if err != nil {
		return nil
	}
	return prepare(e.id, nil, decoded, manifest)
}

// NamedField turns a field as a server's message names it into a path without list indexes.
func NamedField(name string) object.Path {
	var path object.Path
	for rest := strings.TrimPrefix(name, validation.Root); rest != ""; {
		var fields string
		fields, rest, _ = strings.Cut(rest, "[")
		path = append(path, strings.FieldsFunc(fields, func(r rune) bool { return r == '.' })...)
		_, rest, _ = strings.Cut(rest, "]")
	}
	return path
}

// keyed replaces the indexes in a path with the keys of their items, where they have any.
func keyed(o object.Object, path object.Path) object.Path {
	out := slices.Clone(path)
	for i, segment := range path {
		if _, err := strconv.Atoi(segment); err != nil {
			continue
		}
		value, _ := o.At(path[:i+1])
		item, _ := value.(map[string]any)
		for _, keys := range [...][]string{{"containerPort", "protocol"}, {"port", "protocol"}, {"mountPath"}, {"name"}} {
			if item[keys[0]] != nil {
				out[i] = object.ItemSegment(item, keys)
				break
			}
		}
	}
	return out
}

// conflict is the refusal of an apply patch that changes another manager's fields.
func conflict(err error) *Refusal {
	refusal := &Refusal{Reason: Conflict, Message: err.Error()}
	if status, ok := err.(apierrors.APIStatus); ok && status.Status().Details != nil {
		for _, cause := range status.Status().Details.Causes {
			refusal.Fields = append(refusal.Fields, validation.ParsePath(cause.Field, "labels", "annotations", "data", "binaryData", "nodeSelector"))
			if refusal.Path == nil {
				refusal.Path = NamedField(cause.Field)
			}
		}
	}
	return refusal
}
