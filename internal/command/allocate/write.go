package allocate

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/manifest"
	"github.com/vestige-k8s/vestige/internal/core/manifest/edit"
	"github.com/vestige-k8s/vestige/internal/core/object"
)

// Late returns the namespaces whose pods an audit found to have waited for a range, or to wait still.
func Late(audit *finding.Report) []string {
	var names []string
	for _, f := range audit.Findings {
		if f.IsNamespace() && slices.Contains([]string{"uid-range-late", "uid-range-missing"}, f.Rule) {
			names = append(names, f.Name)
		}
	}
	return names
}

// Annotate writes the annotations into those of docs that are the plan's
// Namespaces, and returns the names of the namespaces that it met.
func (p *Plan) Annotate(folder *edit.Folder, docs []manifest.Doc) ([]string, error) {
	var met []string
	var missing []edit.Setting
	for _, doc := range docs {
		i, planned := slices.BinarySearchFunc(p.Namespaces, doc.Object.Name(), func(ns *Namespace, name string) int { return cmp.Compare(ns.Name, name) })
		if !planned || !createsNamespace(doc) {
			continue
		}
		met = append(met, doc.Object.Name())
		for _, key := range Keys() {
			if doc.Object.Annotation(key) == "" {
				missing = append(missing, edit.Setting{Doc: doc, Path: object.Path{"metadata", "annotations", key}, Value: p.Namespaces[i].Annotations[key]})
			}
		}
	}
	return met, folder.Set(missing...)
}

// Emit adds a file for every namespace but those in except. The names sort
// first, since an installer creates its manifests in name order.
func (p *Plan) Emit(folder *edit.Folder, except []string) {
	placed := sets.New(except...)
	for _, ns := range p.Namespaces {
		if !placed.Has(ns.Name) {
			folder.Add("00-namespace-"+ns.Name+".yaml", ns.Object())
		}
	}
}

// Objects returns a manifest for every namespace.
func (p *Plan) Objects() []object.Object {
	objects := make([]object.Object, len(p.Namespaces))
	for i, ns := range p.Namespaces {
		objects[i] = ns.Object()
	}
	return objects
}

// Summary counts what was allocated and kept.
func (p *Plan) Summary() string {
	kept := 0
	for _, ns := range p.Namespaces {
		if ns.Kept {
			kept++
		}
	}
	return fmt.Sprintf("UID ranges: %d allocated, %d kept.", len(p.Namespaces)-kept, kept)
}
