// Package allocate gives Namespaces their UID range, group range and SELinux
// level before a cluster exists, so that their first pods need not wait for one.
package allocate

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity"
	"github.com/vestige-k8s/vestige/internal/check/podsecurity/uidrange"
	"github.com/vestige-k8s/vestige/internal/core/manifest"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/applier/cvo"
)

// Keys lists the annotations that are allocated, in the order in which they are written.
func Keys() []string {
	return []string{uidrange.MCSAnnotation, uidrange.SupplementalGroupsAnnotation, uidrange.UIDRangeAnnotation}
}

// Namespace is one namespace and what it is given.
type Namespace struct {
	Name string
	// Docs are its manifests; none if it was only named.
	Docs []manifest.Doc
	// Annotations holds every one of Keys, kept or new.
	Annotations map[string]string
	// Kept means that it already had a UID range.
	Kept bool
}

// Plan is the outcome of an allocation.
type Plan struct {
	// Namespaces are in name order.
	Namespaces []*Namespace
	// Warnings are about what was left out, or kept though it looks wrong.
	Warnings []string
}

// New allocates for the Namespaces among docs, and for those that are only named.
func New(allocator uidrange.Allocator, docs []manifest.Doc, names []string) (*Plan, error) {
	plan := &Plan{}
	if err := plan.collect(docs, names); err != nil {
		return nil, err
	}
	free := newFreeBlocks(allocator)
	for _, ns := range plan.Namespaces {
		plan.Warnings = append(plan.Warnings, free.reserve(ns)...)
	}
	for _, ns := range plan.Namespaces {
		if err := free.complete(ns); err != nil {
			return nil, err
		}
	}
	return plan, nil
}

func (p *Plan) collect(docs []manifest.Doc, names []string) error {
	byName := map[string]*Namespace{}
	named := func(name string) *Namespace {
		if byName[name] == nil {
			byName[name] = &Namespace{Name: name, Annotations: map[string]string{}}
		}
		return byName[name]
	}
	for _, name := range names {
		if len(validation.IsDNS1123Label(name)) > 0 {
			return fmt.Errorf("%q is not a namespace's name: use up to 63 lower-case letters, digits and hyphens", name)
		}
		named(name)
	}
	for _, doc := range docs {
		switch name := doc.Object.Name(); {
		case !createsNamespace(doc):
		case len(validation.IsDNS1123Label(name)) > 0:
			p.Warnings = append(p.Warnings, fmt.Sprintf("%s: left out, as %q is not a namespace's name", doc.Position, name))
		default:
			if err := named(name).read(doc); err != nil {
				return err
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		p.Namespaces = append(p.Namespaces, byName[name])
	}
	return nil
}

func createsNamespace(doc manifest.Doc) bool {
	id := doc.Object.ID()
	return (id.IsNamespace() || podsecurity.IsProject(id)) && doc.Object.Annotation(cvo.DeleteAnnotation) != "true"
}

// read takes over the annotations that a manifest already has.
func (ns *Namespace) read(doc manifest.Doc) error {
	ns.Docs = append(ns.Docs, doc)
	written := doc.Object.TextMap("metadata", "annotations")
	for _, key := range Keys() {
		value, ok := written[key]
		if !ok {
			continue
		}
		position, _ := doc.Locate(object.Path{"metadata", "annotations", key})
		if uidrange.Fault(key, value) != nil {
			return fmt.Errorf("%s: %s of namespace %s is %q, which admits no pod; correct it, or remove it to have one allocated", position, key, ns.Name, value)
		}
		if other, ok := ns.Annotations[key]; ok && other != value {
			return fmt.Errorf("%s: %s of namespace %s is %q here and %q in another manifest; keep one", position, key, ns.Name, value, other)
		}
		ns.Annotations[key] = value
	}
	_, ns.Kept = ns.Annotations[uidrange.UIDRangeAnnotation]
	return nil
}

// Object returns a manifest that creates the namespace with its annotations. It
// has the labels of all its manifests, which admission reads from the first pod on.
func (ns *Namespace) Object() object.Object {
	o := object.Object{"apiVersion": "v1", "kind": "Namespace"}.With(ns.Name, "metadata", "name")
	for _, doc := range ns.Docs {
		for _, field := range []string{"labels", "annotations"} {
			for key, value := range doc.Object.TextMap("metadata", field) {
				// library-go's removal marker is no valid key.
				if !strings.HasSuffix(key, "-") {
					o = o.With(value, "metadata", field, key)
				}
			}
		}
	}
	for key, value := range ns.Annotations {
		o = o.With(value, "metadata", "annotations", key)
	}
	return o
}
