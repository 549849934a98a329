package admit

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity"
	"github.com/vestige-k8s/vestige/internal/check/podsecurity/workload"
	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/manifest"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/schema"
	"github.com/vestige-k8s/vestige/internal/sim/applier/cvo"
)

// input is the documents, placed in namespaces, checked, and sorted by their part in admission.
type input struct {
	// cluster holds only what admission reads, and docs where each of those was written.
	cluster  object.Set
	docs     map[object.ID]manifest.Doc
	subjects []subject
	notices  []string
	unread   []finding.Unread
	noted    map[string]bool
	decoder  *object.Decoder
}

// subject is one pod template to judge.
type subject struct {
	doc      manifest.Doc
	template workload.Template
}

func (in *input) notef(format string, args ...any) {
	if notice := fmt.Sprintf(format, args...); !in.noted[notice] {
		in.noted[notice] = true
		in.notices = append(in.notices, notice)
	}
}

func read(docs []manifest.Doc, namespace string, decoder *object.Decoder) (*input, error) {
	in := &input{cluster: object.Set{}, docs: map[object.ID]manifest.Doc{}, noted: map[string]bool{}, decoder: decoder}
	var scopes schema.Scopes
	for _, doc := range docs {
		scopes.Learn(doc.Object)
	}
	placed := false
	for _, doc := range docs {
		// A release payload's delete manifest names an object that will not be there.
		if doc.Object.Annotation(cvo.DeleteAnnotation) == "true" {
			continue
		}
		// OLM installs a bundle where it is told to, whatever placeholder the file holds.
		if doc.Object.ID().Is(workload.CSVGroup, workload.CSVKind) && doc.Object.Namespace() == "placeholder" {
			doc.Object = doc.Object.Without("metadata", "namespace")
		}
		if podsecurity.IsProject(doc.Object.ID()) {
			doc.Object = doc.Object.With("v1", "apiVersion").With("Namespace", "kind")
		}
		unplaced, before := doc.Object.Namespace() == "", len(in.subjects)
		doc.Object = scopes.Place(doc.Object, namespace)
		if err := in.add(doc); err != nil {
			return nil, err
		}
		placed = placed || unplaced && len(in.subjects) > before
	}
	if namespaces := in.cluster.OfKind("", "Namespace"); placed && len(namespaces) > 0 && in.cluster[object.NamespaceID(namespace)] == nil {
		in.notef("workloads that name no namespace are judged in %q; pass -n %s if they belong in that Namespace", namespace, namespaces[0].Name)
	}
	slices.SortStableFunc(in.subjects, func(a, b subject) int {
		return cmp.Or(cmp.Compare(a.template.Owner.Namespace, b.template.Owner.Namespace), a.template.Owner.Compare(b.template.Owner))
	})
	return in, nil
}

func (in *input) add(doc manifest.Doc) error {
	id := doc.Object.ID()
	if err := checkNamespaceName(doc); err != nil {
		return err
	}
	if err := in.addSubjects(doc); err != nil {
		return err
	}
	if fault := manifest.Unexpanded(doc); fault != nil {
		in.unread = append(in.unread, finding.Unread{What: fault.String(), Why: fault.Cause})
	} else if isMisspeltKind(doc.Object) {
		in.notef("%s: %s has no kind %q; check its spelling", start(doc), doc.Object.APIVersion(), id.Kind)
	}
	if !podsecurity.IsSCC(id) && !podsecurity.IsRole(id) && !podsecurity.IsBinding(id) &&
		!id.IsNamespace() && !id.Is("", "ServiceAccount") && !id.Is(workload.CSVGroup, workload.CSVKind) {
		return nil
	}
	if err := in.checkPolicy(doc); err != nil {
		return err
	}
	if earlier, ok := in.docs[id]; ok && !object.Equal(map[string]any(earlier.Object), map[string]any(doc.Object)) {
		in.notef("%s: %s replaces the one at %s", start(doc), id, start(earlier))
	}
	in.cluster[id], in.docs[id] = doc.Object, doc
	return nil
}

func (in *input) addSubjects(doc manifest.Doc) error {
	id := doc.Object.ID()
	templates := workload.Templates(doc.Object)
	if len(templates) == 0 && workload.IsKind(id) {
		return faultAt(doc, object.Path{"spec"}, "it holds no pod template; if the file is a patch, give the built manifests instead")
	}
	if len(templates) == 0 && !id.IsCRD() && !workload.IsCopy(doc.Object) {
		if path := strayTemplate(doc.Object.Map("spec"), object.Path{"spec"}); path != nil {
			in.notef("%s: %s: the pod template at %s is not judged, as its operator may change it; give the pods that it makes", locate(doc, path), id, path)
		}
	}
	for _, template := range templates {
		switch err := in.checkTemplate(doc, template); {
		case err == nil:
			in.subjects = append(in.subjects, subject{doc, template})
		case workload.IsKind(id):
			return err
		default: // a custom resource's template need not be a Pod's
			in.notef("%v; it is not judged", err)
		}
	}
	return nil
}

// strayTemplate returns the path of the first pod template in or below a map, or nil.
func strayTemplate(node object.Object, path object.Path) object.Path {
	if node.List("spec", "containers") != nil {
		return path
	}
	for _, key := range slices.Sorted(maps.Keys(node)) {
		if found := strayTemplate(node.Map(key), path.Child(key)); found != nil {
			return found
		}
		for i, item := range node.Items(key) {
			if found := strayTemplate(item, path.Child(key, strconv.Itoa(i))); found != nil {
				return found
			}
		}
	}
	return nil
}

// start returns where an object begins in the user's own files.
func start(doc manifest.Doc) object.Position { return locate(doc, nil) }

func locate(doc manifest.Doc, path object.Path) object.Position {
	position, _ := doc.Locate(path)
	return position
}
