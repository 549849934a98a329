// Package ownership reads and repairs managedFields, the record of who wrote
// which field. It returns edited objects and sends nothing.
package ownership

import (
	"bytes"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/object"
)

// Managers and operations that Kubernetes names.
const (
	// BeforeFirstApply is given the fields that an untracked object had at its first server-side apply.
	BeforeFirstApply = "before-first-apply"
	// ClientSideApply is `kubectl apply` and `oc apply`.
	ClientSideApply = "kubectl-client-side-apply"

	Apply  = "Apply"
	Update = "Update"
)

// Entry is one item of managedFields.
type Entry object.Object

// Entries returns an object's managedFields. There are none on an untracked object.
func Entries(o object.Object) []Entry {
	var entries []Entry
	for _, item := range o.Items("metadata", "managedFields") {
		if len(item) > 0 {
			entries = append(entries, Entry(item))
		}
	}
	return entries
}

// Tracked reports whether the server records who writes the object.
func Tracked(o object.Object) bool { return len(Entries(o)) > 0 }

// HasManager reports whether a manager owns any of the object.
func HasManager(o object.Object, manager string) bool {
	return slices.ContainsFunc(Entries(o), func(e Entry) bool { return e.Manager() == manager })
}

// HasFields reports whether an object holds anything that a manager could own.
// One that does not, such as an empty ConfigMap, is untracked however new it is.
func HasFields(o object.Object) bool {
	content := o.Without("apiVersion").Without("kind").Without("status").Without("metadata")
	if o.ID().IsNamespace() {
		content = content.Without("spec")
	}
	return object.Prune(content) != nil || len(o.Map("metadata", "labels")) > 0 || len(o.Map("metadata", "annotations")) > 0
}

func (e Entry) text(key string) string { return object.Object(e).Text(key) }

// Manager names the writer.
func (e Entry) Manager() string { return e.text("manager") }

// Operation is Apply or Update.
func (e Entry) Operation() string { return e.text("operation") }

// APIVersion is the version in which the fields are named.
func (e Entry) APIVersion() string { return e.text("apiVersion") }

// Subresource is "" for a write to the object itself.
func (e Entry) Subresource() string { return e.text("subresource") }

// Writer is the entry as findings show it. Its time is that of the manager's last change to any field.
func (e Entry) Writer() finding.Writer {
	return finding.Writer{Manager: e.Manager(), Operation: e.Operation(), Time: e.text("time")}
}

// Same reports whether the server takes two entries for one owner.
func (e Entry) Same(other Entry) bool {
	return e.Manager() == other.Manager() && e.Operation() == other.Operation() && e.Subresource() == other.Subresource() &&
		(e.Operation() == Apply || e.APIVersion() == other.APIVersion())
}

// fields is empty for a malformed entry, which the server ignores too.
func (e Entry) fields() *fieldpath.Set {
	set := &fieldpath.Set{}
	data, err := json.Marshal(e["fieldsV1"])
	if err != nil || set.FromJSON(bytes.NewReader(data)) != nil {
		return &fieldpath.Set{}
	}
	return set
}

func (e Entry) withFields(set *fieldpath.Set) (Entry, error) {
	data, err := set.ToJSON()
	if err != nil {
		return nil, err
	}
	var fields map[string]any
	if err := utiljson.Unmarshal(data, &fields); err != nil {
		return nil, err
	}
	return Entry(object.Object(e).With(fields, "fieldsV1")), nil
}

// Union returns e with the other entry's fields too.
func (e Entry) Union(other Entry) (Entry, error) {
	return e.withFields(e.fields().Union(other.fields()))
}

// Shares reports whether two entries own a field together.
func (e Entry) Shares(other Entry) bool {
	return !e.fields().Leaves().Intersection(other.fields()).Empty()
}

// WritesBody reports whether the entry owns anything outside metadata.
func (e Entry) WritesBody() bool {
	return slices.ContainsFunc(e.Paths(), func(p object.Path) bool { return !p.HasPrefix("metadata") })
}

// Paths returns the innermost fields that the entry owns, sorted.
func (e Entry) Paths() []object.Path { return pathsOf(e.fields().Leaves()) }

// SolePaths returns the innermost fields of e that no other manager of o owns, sorted.
func (e Entry) SolePaths(o object.Object) []object.Path {
	set := e.fields()
	for _, other := range Entries(o) {
		if !other.Same(e) {
			set = set.Difference(other.fields())
		}
	}
	return slices.DeleteFunc(pathsOf(set.Intersection(e.fields().Leaves())), func(p object.Path) bool {
		// Whoever applies a Secret's key as stringData holds it under that name.
		if o.ID().IsSecret() && len(p) == 2 && p[0] == "data" && slices.ContainsFunc(Entries(o), func(other Entry) bool {
			return !other.Same(e) && other.fields().Has(fieldpath.MakePathOrDie("stringData", p[1]))
		}) {
			return true
		}
		// A map that e created is not a field of its own.
		v, _ := o.At(p)
		_, isMap := v.(map[string]any)
		return isMap
	})
}

func pathsOf(set *fieldpath.Set) []object.Path {
	var paths []object.Path
	for p := range set.All() {
		paths = append(paths, pathOf(p))
	}
	slices.SortFunc(paths, slices.Compare)
	return paths
}

func pathOf(p fieldpath.Path) object.Path {
	path := make(object.Path, len(p))
	for i, element := range p {
		path[i] = segment(element)
	}
	return path
}

func segment(element fieldpath.PathElement) string {
	switch {
	case element.FieldName != nil:
		return *element.FieldName
	case element.Key != nil:
		item, keys := object.Object{}, []string{}
		for _, field := range *element.Key {
			item[field.Name], keys = field.Value.Unstructured(), append(keys, field.Name)
		}
		return object.ItemSegment(item, keys)
	case element.Index != nil:
		return strconv.Itoa(*element.Index)
	}
	return strings.Trim(element.String(), "[]")
}

// LastApplied returns the manifest that `kubectl apply` last gave the object, or nil.
func LastApplied(o object.Object) object.Object {
	var applied map[string]any
	if utiljson.Unmarshal([]byte(o.Annotation(object.LastApplied)), &applied) != nil {
		return nil
	}
	return applied
}
