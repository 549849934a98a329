package apiserver

import (
	"sync"

	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/client-go/applyconfigurations"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/kube-openapi/pkg/schemaconv"
	"k8s.io/kube-openapi/pkg/validation/spec"
	smdschema "sigs.k8s.io/structured-merge-diff/v6/schema"
	"sigs.k8s.io/structured-merge-diff/v6/typed"

	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver/builtin"
)

var (
	builtinTypes = sync.OnceValue(func() managedfields.TypeConverter { return applyconfigurations.NewTypeConverter(scheme.Scheme) })
	// schemaless merges maps by key and replaces lists whole. That is also right for the built-in kinds that client-go lacks.
	schemaless = sync.OnceValue(func() typed.ParseableType { return mergeType(&structuralschema.Structural{}, true) })
	// crdType declares a CRD's conversion. A declared struct stays while anyone owns a field in it, and else goes with its defaults.
	crdType = sync.OnceValue(func() typed.ParseableType {
		schema := object.Object{"type": "object"}
		for _, name := range [...]string{"service", "clientConfig", "webhook", "conversion", "spec"} {
			schema = object.Object{"type": "object"}.With(schema, "properties", name)
		}
		return mergeType(structural(schema), true)
	})
)

// typeConverter tells the field manager how the lists and maps of an endpoint's versions merge.
type typeConverter struct{ *endpoint }

func (c typeConverter) ObjectToTyped(in runtime.Object, options ...typed.ValidationOptions) (*typed.TypedValue, error) {
	o := content(in)
	mergeAs, err := c.mergeType(o)
	if err != nil {
		return nil, err
	}
	value, err := mergeAs.FromUnstructured(map[string]any(o), options...)
	if err != nil {
		// Placeholders, fields that a newer CRD lacks and the like do not stop a replay.
		return mergeAs.FromUnstructured(conform(mergeAs.Schema, mergeAs.TypeRef, map[string]any(o)), options...)
	}
	return value, nil
}

func (c typeConverter) TypedToObject(value *typed.TypedValue) (runtime.Object, error) {
	merged, _ := value.AsValue().Unstructured().(map[string]any)
	return scratch(merged), nil
}

func (c typeConverter) mergeType(o object.Object) (typed.ParseableType, error) {
	gvk := o.GVK()
	if kind := builtin.Lookup(gvk); kind != nil && !kind.TypeVersion.Empty() {
		probe := &unstructured.Unstructured{}
		probe.SetGroupVersionKind(kind.TypeVersion)
		value, err := builtinTypes().ObjectToTyped(probe)
		if err != nil {
			return typed.ParseableType{}, err
		}
		return typed.ParseableType{Schema: value.Schema(), TypeRef: value.TypeRef()}, nil
	}
	if o.ID().IsCRD() {
		return crdType(), nil
	}
	if custom := c.server.customSchema(c.crd, gvk.Version); custom != nil {
		return custom.mergeType(), nil
	}
	return schemaless(), nil
}

// mergeType turns a CRD's schema into a merge schema.
func mergeType(s *structuralschema.Structural, keepsUnknown bool) typed.ParseableType {
	root := s.ToKubeOpenAPI()
	root.Type = spec.StringOrArray{"object"}
	root.SetProperty("apiVersion", *spec.StringProperty())
	root.SetProperty("kind", *spec.StringProperty())
	root.SetProperty("metadata", *metadataSchema())
	converted, err := schemaconv.ToSchemaFromOpenAPI(map[string]*spec.Schema{"root": root}, keepsUnknown)
	if err != nil {
		// Only an old CRD can have such a schema, and the server ignores it too.
		return typed.DeducedParseableType
	}
	return (&typed.Parser{Schema: smdschema.Schema{Types: converted.Types}}).Type("root")
}

func metadataSchema() *spec.Schema {
	open := func() *spec.Schema {
		s := new(spec.Schema).Typed("object", "")
		s.AddExtension("x-kubernetes-preserve-unknown-fields", true)
		return s
	}
	finalizers := spec.ArrayProperty(spec.StringProperty())
	finalizers.AddExtension("x-kubernetes-list-type", "set")
	owner := open().SetProperty("uid", *spec.StringProperty())
	owner.AddExtension("x-kubernetes-map-type", "atomic")
	owners := spec.ArrayProperty(owner)
	owners.AddExtension("x-kubernetes-list-type", "map")
	owners.AddExtension("x-kubernetes-list-map-keys", []any{"uid"})
	return open().SetProperty("finalizers", *finalizers).SetProperty("ownerReferences", *owners).
		SetProperty("labels", *spec.MapProperty(spec.StringProperty())).SetProperty("annotations", *spec.MapProperty(spec.StringProperty()))
}

// conform drops the placeholders that a merge schema cannot hold, and of list items with one key keeps the last.
func conform(s *smdschema.Schema, ref smdschema.TypeRef, v any) any {
	atom, _ := s.Resolve(ref)
	switch v := v.(type) {
	case map[string]any:
		if atom.Map == nil {
			return v
		}
		out := make(map[string]any, len(v))
		for key, child := range v {
			childRef := atom.Map.ElementType
			if field, ok := atom.FindField(key); ok {
				childRef = field.Type
			} else if childRef == (smdschema.TypeRef{}) {
				continue
			}
			if conformed := conform(s, childRef, child); conformed != nil || child == nil {
				out[key] = conformed
			}
		}
		return out
	case []any:
		if atom.List != nil {
			return conformList(s, atom.List, v)
		}
	case string:
		if builtin.IsPlaceholder(v) && (atom.Scalar == nil || *atom.Scalar == smdschema.Numeric || *atom.Scalar == smdschema.Boolean) {
			return nil
		}
	}
	return v
}

func conformList(s *smdschema.Schema, list *smdschema.List, items []any) []any {
	out := make([]any, 0, len(items))
	at := map[string]int{}
	for _, item := range items {
		item = conform(s, list.ElementType, item)
		key, _ := item.(string)
		if m, ok := item.(map[string]any); ok && len(list.Keys) > 0 {
			key = object.ItemSegment(m, list.Keys)
		}
		if i, repeated := at[key]; repeated && key != "" && list.ElementRelationship == smdschema.Associative {
			out[i] = item
		} else if item != nil {
			at[key] = len(out)
			out = append(out, item)
		}
	}
	return out
}
