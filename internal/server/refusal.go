package server

import (
	"slices"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/vestige-k8s/vestige/internal/object"
	"github.com/vestige-k8s/vestige/internal/server/validation"
)

// refusal returns why a server would not replace live with next, or nil.
func (e *endpoint) refusal(live, next, manifest object.Object) *Refusal {
	var schema object.Object
	if custom := e.custom(); e.kind == nil && custom != nil {
		schema = custom.written
	}
	invalid, changes := validation.Object(next), validation.Change(live, next, schema)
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
		if faults = append(faults, validation.StoredVersions(next)...); len(invalid)+len(changes) == 0 {
			reason = StoredVersion
		}
	}
	if len(faults) == 0 || len(validation.Object(live)) > 0 {
		return nil
	}
	if own := e.faultsAsCreate(manifest); len(own) > 0 {
		// Those are not the history's doing, but mending them would leave an immutable change elsewhere.
		faults = slices.DeleteFunc(changes, func(change validation.Fault) bool {
			return slices.ContainsFunc(own, func(f validation.Fault) bool { return f.At.HasPrefix(change.At...) || change.At.HasPrefix(f.At...) })
		})
		if len(faults) == 0 {
			return nil
		}
	}
	refusal := &Refusal{Reason: reason, Path: NamedField(faults[0].Field)}
	var errs field.ErrorList
	for _, fault := range faults {
		errs = append(errs, fault.Error)
		if fault.Immutable || reason != Immutable {
			refusal.Fields = append(refusal.Fields, keyed(next, fault.At))
		}
	}
	refusal.Fields = slices.CompactFunc(refusal.Fields, slices.Equal)
	refusal.Message = apierrors.NewInvalid(e.gvk.GroupKind(), e.id.Name, errs).Error()
	return refusal
}

// faultsAsCreate returns why a fresh install of the manifest would be refused too.
func (e *endpoint) faultsAsCreate(manifest object.Object) []validation.Fault {
	if manifest.APIVersion() != e.apiVersion {
		return nil
	}
	created, err := e.decode(manifest)
	if err != nil {
		return nil
	}
	return validation.Object(prepare(e.id, nil, created, manifest))
}

// NamedField turns a field as a server's message names it into a path without list indexes.
func NamedField(name string) object.Path {
	var path object.Path
	for rest := name; rest != ""; {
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
			refusal.Fields = append(refusal.Fields, conflictPath(cause.Field))
			if refusal.Path == nil {
				refusal.Path = NamedField(cause.Field)
			}
		}
	}
	return refusal
}

// conflictPath reads a path such as .spec.containers[name="web"].image or .metadata.labels.a.io/b.
func conflictPath(name string) object.Path {
	var path object.Path
	for rest := name; rest != ""; {
		switch last := path.Last(); {
		case rest[0] == '[':
			var item string
			item, rest, _ = strings.Cut(rest[1:], "]")
			path = append(path, strings.ReplaceAll(item, `"`, ""))
		case slices.Contains([]string{"labels", "annotations", "data", "binaryData", "nodeSelector"}, last):
			return append(path, rest[1:])
		default:
			end := strings.IndexAny(rest[1:]+".", ".[") + 1
			path, rest = append(path, rest[1:end]), rest[end:]
		}
	}
	return path
}
