// Package builtin gives objects of Kubernetes' own kinds the form that an API
// server stores: unknown and empty fields dropped, defaults filled in, values
// canonical. The result equals decoding into the Go type, defaulting and encoding
// again, but it is computed on the maps and shares whatever does not change.
package builtin

import (
	"fmt"
	"reflect"
	"strings"
	"sync"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apiextensionsv1beta1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/vestige-k8s/vestige/internal/core/object"
)

// Kind is one version of a built-in kind.
type Kind struct {
	// TypeVersion is the version by which client-go describes the kind's fields: another
	// one for a version that it has dropped, and empty if none of its versions has them.
	TypeVersion schema.GroupVersionKind

	goType reflect.Type
	form   *form
}

var (
	kinds     sync.Map
	compiling sync.Mutex
	forms     = sync.OnceValue(newCompiler)
)

// Lookup returns a built-in kind, or nil for any other.
func Lookup(gvk schema.GroupVersionKind) *Kind {
	if known, ok := kinds.Load(gvk); ok {
		return known.(*Kind)
	}
	var kind *Kind
	if t, version := goType(gvk); t != nil {
		kind = &Kind{TypeVersion: version, goType: t, form: compiled(t)}
	}
	kinds.Store(gvk, kind)
	return kind
}

func compiled(t reflect.Type) *form {
	compiling.Lock()
	defer compiling.Unlock()
	return forms().compile(t)
}

func goType(gvk schema.GroupVersionKind) (reflect.Type, schema.GroupVersionKind) {
	var none schema.GroupVersionKind
	switch {
	case gvk.Group == object.CRDGroup && gvk.Kind == object.CRDKind && gvk.Version == "v1beta1":
		return reflect.TypeFor[apiextensionsv1beta1.CustomResourceDefinition](), none
	case gvk.Group == object.CRDGroup && gvk.Kind == object.CRDKind:
		return reflect.TypeFor[apiextensionsv1.CustomResourceDefinition](), none
	case gvk.Group == "apiregistration.k8s.io" && gvk.Kind == "APIService":
		return reflect.TypeFor[apiService](), none
	case gvk.Group == "autoscaling" && gvk.Version == "v2beta1" && gvk.Kind == "HorizontalPodAutoscaler":
		return reflect.TypeFor[autoscalerV2beta1](), none
	}
	for _, version := range [...]string{gvk.Version, "v2", "v1beta1", "v1"} {
		candidate := gvk.GroupKind().WithVersion(version)
		if typed, err := scheme.Scheme.New(candidate); err == nil {
			return reflect.TypeOf(typed).Elem(), candidate
		}
	}
	return nil, none
}

// Empty returns the zero value as an object, from which a server measures what a create adds.
func (k *Kind) Empty() (object.Object, error) {
	return runtime.DefaultUnstructuredConverter.ToUnstructured(reflect.New(k.goType).Interface())
}

// Schemas remembers the stored form of CRD schemas, which are large and met
// many times. The zero value is ready, and a nil one remembers nothing.
type Schemas struct{ stored sync.Map }

// Stored returns o as a server would store it, without nulls. The error is a *TypeError.
func (k *Kind) Stored(o object.Object, schemas *Schemas) (object.Object, error) {
	return walker{schemas: schemas}.root(k.form, o)
}

// Declared returns o without the fields that its kind lacks, and otherwise as written.
func (k *Kind) Declared(o object.Object) (object.Object, error) {
	return walker{asWritten: true}.root(k.form, o)
}

// Decoded returns a stored form as the server holds it just before storing,
// when it records owners: with those of the written empty lists that it can still see.
func (k *Kind) Decoded(stored, written object.Object) object.Object {
	return withEmptyLists(k.form, stored, written)
}

func withEmptyLists(f *form, stored, written object.Object) object.Object {
	for name, value := range written {
		fd := f.fields[name]
		if items, ok := value.([]any); ok && len(items) == 0 && fd != nil && fd.encodesEmpty {
			stored = fill(stored, items, name)
		} else if inner := stored.Map(name); inner != nil && fd != nil && fd.form.class == record && !fd.form.isSchema {
			stored = set(stored, withEmptyLists(fd.form, inner, written.Map(name)), name)
		}
	}
	return stored
}

var metadataForm = sync.OnceValue(func() *form { return compiled(reflect.TypeFor[metav1.ObjectMeta]()) })

// StoredMetadata returns an object of any kind with its metadata as a server would store it.
func StoredMetadata(o object.Object) (object.Object, error) {
	metadata, changed, err := walker{}.value(metadataForm(), o["metadata"])
	switch {
	case err != nil:
		return nil, err.under("metadata")
	case changed:
		return o.With(metadata, "metadata"), nil
	}
	return o, nil
}

// TypeError is a value that its field cannot hold. It never quotes the value, which may be secret.
type TypeError struct {
	Path      object.Path
	Want, Got string
}

func (e *TypeError) Error() string {
	return fmt.Sprintf("%s must be %s, not %s", e.Path, e.Want, e.Got)
}

func (e *TypeError) under(segment string) *TypeError {
	e.Path = object.Path{segment}.Child(e.Path...)
	return e
}

// IsPlaceholder reports whether v is text that an installer replaces before it reaches a server.
func IsPlaceholder(v any) bool {
	text, _ := v.(string)
	return strings.Contains(text, "${") || strings.Contains(text, "{{")
}
