package manifest

import (
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/vestige-k8s/vestige/internal/core/object"
)

// reader sorts a file's documents into objects, broken objects and other things.
type reader struct {
	converter
	roots *syntax
	docs  []Doc
	// stray is the first document that is no object: a fault only beside objects.
	stray *Error
	// unread holds the first document that may stand for objects which cannot be read.
	unread []Error
}

func (r *reader) document(index int, root *yaml.Node) error {
	v, err := r.value(root, 0)
	if err != nil || v == nil {
		return err
	}
	return r.collect(Doc{roots: r.roots, index: index}, root, v)
}

func (r *reader) collect(doc Doc, node *yaml.Node, v any) error {
	if list, ok := v.([]any); ok && len(doc.prefix) == 0 && holdsObjects(list) {
		return r.items(doc, node, list, nil)
	}
	m, _ := v.(map[string]any)
	o := object.Object(m)
	switch {
	case strings.HasSuffix(o.Kind(), "List") && isList(o):
		_, items := child(node, "items")
		doc.prefix = doc.prefix.Child("items")
		return r.items(doc, items, o.List("items"), o)
	case m != nil && len(m) == 0:
		return nil
	case hasEncryptedIdentity(o):
		r.leaveUnread(node, Encrypted)
		return nil
	case !looksLikeObject(o):
		r.leaveUnread(node, whyStray(v))
		stray := errorAt(node.Line, "this document is not a Kubernetes object: it needs apiVersion, kind and metadata.name")
		if len(doc.prefix) > 0 && v != nil {
			return stray
		}
		if r.stray == nil && v != nil {
			r.stray = stray
		}
		return nil
	}
	if path, cause := Fault(o); cause != "" {
		line, _ := lineOf(node, o, path)
		return errorAt(line, "%s", cause)
	}
	doc.Object, doc.written, doc.Line = o, o, node.Line
	r.docs = append(r.docs, doc)
	return nil
}

func (r *reader) leaveUnread(node *yaml.Node, why string) {
	if why != "" && r.unread == nil {
		r.unread = []Error{*errorAt(node.Line, "%s", why)}
	}
}

func (r *reader) items(doc Doc, node *yaml.Node, items []any, list object.Object) error {
	for i, v := range items {
		// The items of a typed list, such as a PodList, may leave their type out.
		if item, ok := v.(map[string]any); ok && item["kind"] == nil && list != nil && list.Kind() != "List" {
			v = map[string]any(object.Object(item).With(strings.TrimSuffix(list.Kind(), "List"), "kind").With(list.APIVersion(), "apiVersion"))
		}
		itemDoc := doc
		itemDoc.prefix = doc.prefix.Child(strconv.Itoa(i))
		if err := r.collect(itemDoc, resolve(resolve(node).Content[i]), v); err != nil {
			return err
		}
	}
	return nil
}

func isList(o object.Object) bool {
	items, hasItems := o["items"]
	_, isSlice := items.([]any)
	return isSlice || items == nil && (hasItems || o.Kind() == "List")
}

func holdsObjects(list []any) bool {
	if len(list) == 0 {
		return false
	}
	first, _ := list[0].(map[string]any)
	return first["apiVersion"] != nil && first["kind"] != nil && first["metadata"] != nil
}

// looksLikeObject tells an object, however broken, from a chart's metadata, a
// values file or a tool's configuration.
func looksLikeObject(o object.Object) bool {
	marks := 0
	for key := range o {
		// Beside metadata, a miscased key is a typing error and not another tool's file.
		miscased := o["metadata"] != nil && (strings.EqualFold(key, "apiVersion") || strings.EqualFold(key, "kind"))
		if miscased || key == "apiVersion" || key == "kind" || key == "metadata" || key == "spec" {
			marks++
		}
	}
	group, kind := o.GVK().Group, o.Kind()
	// These tools' files are shaped like objects, and lie beside manifests.
	if group == "kustomize.config.k8s.io" || group == "skaffold" || group == "backstage.io" {
		return false
	}
	if o["metadata"] == nil && o["spec"] == nil {
		return marks >= 2 && group != "kind.x-k8s.io" && !strings.HasSuffix(group, "config.k8s.io") &&
			!strings.HasSuffix(kind, "Config") && !strings.HasSuffix(kind, "Configuration")
	}
	return marks >= 2
}

// NoAPIVersion is one of the causes that Fault gives.
const NoAPIVersion = "the object has no apiVersion"

// Fault says where and why no API server would take the object; the cause is "" if one would.
func Fault(o object.Object) (object.Path, string) {
	for _, path := range [...]object.Path{{"apiVersion"}, {"kind"}, {"metadata", "name"}, {"metadata", "namespace"}} {
		switch v := o.Get(path...); v.(type) {
		case string, nil:
		default:
			return path, path.String() + " must be a string, not " + describe(v)
		}
	}
	switch {
	case o.APIVersion() == "":
		return nil, NoAPIVersion
	case o.GVK().Version == "":
		return object.Path{"apiVersion"}, "apiVersion must be VERSION or GROUP/VERSION"
	case o.Kind() == "":
		return nil, "the object has no kind"
	case o.ID().Name == "":
		return object.Path{"metadata"}, "the " + o.Kind() + " has no metadata.name"
	}
	for _, field := range [...]string{"labels", "annotations"} {
		path := object.Path{"metadata", field}
		v := o.Get(path...)
		entries, isMap := v.(map[string]any)
		if v != nil && !isMap {
			return path, path.String() + " must be a map, not " + describe(v)
		}
		bad := ""
		for key, v := range entries {
			if _, isText := v.(string); !isText && v != nil && (bad == "" || key < bad) {
				bad = key
			}
		}
		if bad != "" {
			return path.Child(bad), path.Child(bad).String() + " must be a string, not " + describe(entries[bad])
		}
	}
	return nil, ""
}

func describe(v any) string {
	switch v.(type) {
	case map[string]any:
		return "a map"
	case []any:
		return "a list"
	case bool:
		return "a boolean; put the value in quotes"
	case string:
		return "a string"
	}
	return "a number; put the value in quotes"
}
