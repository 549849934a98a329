package admit

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	securityv1 "github.com/openshift/api/security/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/kubernetes/scheme"
	kjson "sigs.k8s.io/json"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity"
	"github.com/vestige-k8s/vestige/internal/check/podsecurity/scc"
	"github.com/vestige-k8s/vestige/internal/check/podsecurity/workload"
	"github.com/vestige-k8s/vestige/internal/core/manifest"
	"github.com/vestige-k8s/vestige/internal/core/object"
)

func faultAt(doc manifest.Doc, path object.Path, cause string) error {
	return &manifest.Error{Position: locate(doc, path), Cause: doc.Object.ID().String() + ": " + cause}
}

// checkNamespaceName keeps a workload from being judged apart from a Namespace that was meant for it.
func checkNamespaceName(doc manifest.Doc) error {
	field := "namespace"
	if doc.Object.ID().IsNamespace() {
		field = "name"
	} else if len(workload.Templates(doc.Object)) == 0 {
		return nil
	}
	name := doc.Object.Text("metadata", field)
	if name == "" || len(validation.IsDNS1123Label(name)) == 0 {
		return nil
	}
	return faultAt(doc, object.Path{"metadata", field}, "a namespace's name takes at most 63 lower-case letters, digits and hyphens")
}

// isMisspeltKind reports a kind that is unknown in one of the groups that admission reads,
// so that a Namespace or a grant is not dropped in silence.
func isMisspeltKind(o object.Object) bool {
	id, gvk := o.ID(), o.GVK()
	read := slices.Contains([]string{"", "apps", "batch", rbacv1.GroupName}, id.Group)
	return read && scheme.Scheme.IsVersionRegistered(gvk.GroupVersion()) && !scheme.Scheme.Recognizes(gvk) &&
		!podsecurity.IsRole(id) && !podsecurity.IsBinding(id)
}

// checkTemplate refuses a template that no API server would take.
func (in *input) checkTemplate(doc manifest.Doc, template workload.Template) error {
	pod, err := decodeStrictly[corev1.Pod](in, doc, template.Path)
	if err != nil {
		return err
	}
	if len(pod.Spec.Containers) == 0 {
		path := template.Path.Child("spec", "containers")
		return faultAt(doc, path, path.String()+" needs at least one container")
	}
	return nil
}

// checkPolicy refuses an SCC, role or binding that no cluster would store.
func (in *input) checkPolicy(doc manifest.Doc) error {
	switch id := doc.Object.ID(); {
	case podsecurity.IsSCC(id):
		c, err := decodeStrictly[securityv1.SecurityContextConstraints](in, doc, nil)
		if err != nil {
			return err
		}
		scc.Default(c)
		if errs := scc.Validate(c); len(errs) > 0 {
			return faultAt(doc, splitPath(errs[0].Field), "OpenShift would not store it: "+errs[0].Error())
		}
	case podsecurity.IsRole(id):
		return checkTypes[rbacv1.ClusterRole](doc, nil)
	case podsecurity.IsBinding(id):
		return checkTypes[rbacv1.RoleBinding](doc, nil)
	}
	return nil
}

// decodeStrictly decodes the map at root. It notes unknown fields, since a
// setting that is misspelt or misplaced has no effect on the verdict.
func decodeStrictly[T any](in *input, doc manifest.Doc, root object.Path) (*T, error) {
	if err := checkTypes[T](doc, root); err != nil {
		return nil, err
	}
	typed := new(T)
	err := runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(mapAt(doc.Object, root), typed, true)
	strict, onlyUnknown := runtime.AsStrictDecodingError(err)
	if !onlyUnknown {
		return typed, err
	}
	for _, unknown := range strict.Errors() {
		_, quoted, _ := strings.Cut(unknown.Error(), `"`)
		path := root.Child(splitPath(strings.TrimSuffix(quoted, `"`))...)
		in.notef("%s: %s: %s is not a known field, and has no effect", locate(doc, path), doc.Object.ID(), path)
	}
	return typed, nil
}

func mapAt(o object.Object, path object.Path) map[string]any {
	v, _ := o.At(path)
	m, _ := v.(map[string]any)
	return m
}

// splitPath reads a path as Kubernetes prints it, like a.b[0].c.
func splitPath(text string) object.Path {
	return strings.FieldsFunc(text, func(r rune) bool { return r == '.' || r == '[' || r == ']' })
}

// checkTypes names the first value under root that T cannot hold. It goes through
// JSON as a server does; the unstructured converter would cut a number that is too large.
func checkTypes[T any](doc manifest.Doc, root object.Path) error {
	decode := func(tree any) error {
		data, err := json.Marshal(tree)
		if err != nil {
			return err
		}
		return kjson.UnmarshalCaseSensitivePreserveInts(data, new(T))
	}
	tree := mapAt(doc.Object, root)
	err := decode(tree)
	if err == nil {
		return nil
	}
	below, err := narrow(tree, err, decode)
	path := root.Child(below...)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return faultAt(doc, path, fmt.Sprintf("%s must be %s, not %s", path, kindName(mismatch.Type), valueName(mismatch.Value)))
	}
	return faultAt(doc, path, fmt.Sprintf("%s is not valid: %v", path, err))
}

// narrow finds the value that makes decode fail with err, which decoders do not say
// exactly, by decoding one child of node at a time.
func narrow(node any, err error, decode func(any) error) (object.Path, error) {
	descend := func(step string, child any, alone func(any) any) (object.Path, error) {
		decodeChild := func(v any) error { return decode(alone(v)) }
		childErr := decodeChild(child)
		if childErr == nil {
			return nil, nil
		}
		below, cause := narrow(child, childErr, decodeChild)
		return object.Path{step}.Child(below...), cause
	}
	switch node := node.(type) {
	case map[string]any:
		if decode(map[string]any{}) != nil {
			break // the fault is that it is a map at all
		}
		for _, key := range slices.Sorted(maps.Keys(node)) {
			if path, cause := descend(key, node[key], func(v any) any { return map[string]any{key: v} }); cause != nil {
				return path, cause
			}
		}
	case []any:
		if decode([]any{}) != nil {
			break
		}
		for i, item := range node {
			if path, cause := descend(strconv.Itoa(i), item, func(v any) any { return []any{v} }); cause != nil {
				return path, cause
			}
		}
	}
	return nil, err
}

func kindName(t reflect.Type) string {
	switch t.Kind() {
	case reflect.Bool:
		return "true or false"
	case reflect.String:
		return "a string"
	case reflect.Slice:
		return "a list"
	case reflect.Map, reflect.Struct:
		return "a map"
	case reflect.Int32, reflect.Int64:
		return fmt.Sprintf("an integer of %d bits", t.Bits())
	}
	return t.String()
}

// valueName rewords encoding/json's description of a value in YAML's terms.
func valueName(description string) string {
	switch description {
	case "array":
		return "a list"
	case "object":
		return "a map"
	case "bool":
		return "a boolean"
	case "string", "number":
		return "a " + description
	}
	return "the " + description
}
