package apiserver

import (
	"sync"

	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"sigs.k8s.io/structured-merge-diff/v6/typed"

	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver/validation"
)

// customSchema is the schema of one version of a custom resource. A nil one keeps everything.
type customSchema struct {
	written    object.Object
	structural *structuralschema.Structural
	checks     *validation.Schema
	// keepsUnknown is the CRD's preserveUnknownFields, which turns pruning off.
	keepsUnknown bool
	// coerced holds the result of coerce for each spec, by its object.Ref.
	coerced sync.Map
	// mergeType is built at the first server-side apply.
	mergeType func() typed.ParseableType
}

type customSchemaKey struct {
	schema       object.Ref
	keepsUnknown bool
}

// crdVersion returns one of a stored CRD's versions, or nil.
func crdVersion(crd object.Object, name string) object.Object {
	for _, version := range crd.List("spec", "versions") {
		if version, _ := version.(map[string]any); version["name"] == name {
			return version
		}
	}
	return nil
}

func (s *Server) customSchema(crd object.Object, version string) *customSchema {
	written := crdVersion(crd, version).Map("schema", "openAPIV3Schema")
	if written == nil {
		written = crd.Map("spec", "validation", "openAPIV3Schema")
	}
	if written == nil {
		return nil
	}
	key := customSchemaKey{written.Ref(), crd.Get("spec", "preserveUnknownFields") == true}
	known, ok := s.customSchemas.Load(key)
	if !ok {
		c := &customSchema{written: written, structural: structural(written), checks: validation.NewSchema(written), keepsUnknown: key.keepsUnknown}
		c.mergeType = sync.OnceValue(func() typed.ParseableType { return mergeType(c.structural, c.keepsUnknown) })
		known, _ = s.customSchemas.LoadOrStore(key, c)
	}
	return known.(*customSchema)
}

// structural reads the parts of a schema that decide what is stored and how it
// merges. The library's own route takes three copies of every description.
func structural(written object.Object) *structuralschema.Structural {
	s := &structuralschema.Structural{}
	s.Type, s.Nullable, s.Default.Object = written.Text("type"), written["nullable"] == true, written["default"]
	s.XPreserveUnknownFields = written["x-kubernetes-preserve-unknown-fields"] == true
	s.XEmbeddedResource = written["x-kubernetes-embedded-resource"] == true
	s.XIntOrString = written["x-kubernetes-int-or-string"] == true
	if listType := written.Text("x-kubernetes-list-type"); listType != "" {
		s.XListType = &listType
	}
	if mapType := written.Text("x-kubernetes-map-type"); mapType != "" {
		s.XMapType = &mapType
	}
	for _, key := range written.List("x-kubernetes-list-map-keys") {
		if key, ok := key.(string); ok {
			s.XListMapKeys = append(s.XListMapKeys, key)
		}
	}
	if items := written.Map("items"); items != nil {
		s.Items = structural(items)
	}
	switch additional := written["additionalProperties"].(type) {
	case bool:
		s.AdditionalProperties = &structuralschema.StructuralOrBool{Bool: additional}
	case map[string]any:
		s.AdditionalProperties = &structuralschema.StructuralOrBool{Bool: true, Structural: structural(additional)}
	}
	if properties := written.Map("properties"); len(properties) > 0 {
		s.Properties = make(map[string]structuralschema.Structural, len(properties))
		for name := range properties {
			s.Properties[name] = *structural(properties.Map(name))
		}
	}
	return s
}

// coerce prunes and defaults a custom resource, as the server does on every read and write.
func (c *customSchema) coerce(o object.Object) object.Object {
	const typeMetadataAndSpec = 4
	spec := o.Map("spec")
	if c == nil || spec == nil || len(o) != typeMetadataAndSpec {
		return c.coerceAnew(o)
	}
	if known, ok := c.coerced.Load(spec.Ref()); ok {
		if object.Same(known.(object.Object), spec) {
			return o
		}
		return o.With(known, "spec")
	}
	o = c.coerceAnew(o)
	if len(o) == typeMetadataAndSpec && o.Map("spec") != nil {
		c.coerced.Store(spec.Ref(), o.Map("spec"))
	}
	return o
}

func (c *customSchema) coerceAnew(o object.Object) object.Object {
	return c.rewrite(o, func(content map[string]any) {
		if !c.keepsUnknown {
			pruning.Prune(content, c.structural, true)
			defaulting.PruneNonNullableNullsWithoutDefaults(content, c.structural)
		}
		defaulting.Default(content, c.structural)
	})
}

// prune drops the fields that the schema does not declare.
func (c *customSchema) prune(o object.Object) object.Object {
	return c.rewrite(o, func(content map[string]any) {
		if !c.keepsUnknown {
			pruning.Prune(content, c.structural, true)
		}
	})
}

// rewrite lets edit change a copy of all but the metadata, and keeps the top-level fields that it left alone.
func (c *customSchema) rewrite(o object.Object, edit func(map[string]any)) object.Object {
	if c == nil {
		return o
	}
	content := o.Without("metadata").DeepCopy()
	edit(content)
	delete(content, "status")
	content["metadata"] = o["metadata"]
	changed := len(content) != len(o)
	for key, value := range content {
		if original, ok := o[key]; ok && object.Equal(original, value) {
			content[key] = original
		} else {
			changed = true
		}
	}
	if !changed {
		return o
	}
	return content
}
