package builtin

import (
	"encoding/json"
	"path"
	"reflect"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/vestige-k8s/vestige/internal/core/object"
)

// class is how a Go type appears in JSON.
type class int

const (
	opaque class = iota
	record
	dictionary
	list
	text
	integer
	number
	boolean
	binary
	quantity
	// milliQuantity is rounded up to thousandths, as in a ResourceList.
	milliQuantity
	intOrString
	// schemaOrOther is a CRD schema if it is a map, and otherwise opaque.
	schemaOrOther
)

// form is what the walker needs to know of a Go type.
type form struct {
	class class
	// elem is the form of a list's or dictionary's values.
	elem   *form
	fields map[string]*field
	// always are the fields that the stored form has even if the object leaves them out.
	always []*field
	// derive computes the defaults that depend on other fields.
	derive []func(object.Object) object.Object
	// isSchema marks the holder of a CRD's schema, whose stored form is remembered.
	isSchema bool
}

type field struct {
	name string
	form *form
	// pointer fields tell a zero from no value.
	pointer bool
	// encodesEmpty lists tell [] from null until they reach storage.
	encodesEmpty bool
	// absent is the stored value of a field that is left out; nil if it stays out.
	absent any
}

type compiler struct {
	forms    map[reflect.Type]*form
	defaults defaultsByType
}

func newCompiler() *compiler {
	return &compiler{forms: map[reflect.Type]*form{}, defaults: allDefaults()}
}

func (c *compiler) compile(t reflect.Type) *form {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if f := c.forms[t]; f != nil {
		return f
	}
	f := &form{class: classOf(t), isSchema: t.Name() == "CustomResourceValidation"}
	c.forms[t] = f
	switch {
	case t == reflect.TypeFor[corev1.ResourceList]():
		f.elem = &form{class: milliQuantity}
	case f.class == list || f.class == dictionary:
		f.elem = c.compile(t.Elem())
	case f.class == schemaOrOther:
		schema, _ := t.FieldByName("Schema")
		f.elem = c.compile(schema.Type)
	case f.class == record:
		f.fields = map[string]*field{}
		c.addFields(f, t)
	}
	return f
}

func classOf(t reflect.Type) class {
	switch {
	case t.Name() == "Quantity":
		return quantity
	case t.Name() == "IntOrString":
		return intOrString
	case strings.HasPrefix(t.Name(), "JSONSchemaPropsOr"):
		return schemaOrOther
	case t.Name() == "ManagedFieldsEntry" || reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]()):
		return opaque
	}
	switch t.Kind() {
	case reflect.Struct:
		return record
	case reflect.Map:
		return dictionary
	case reflect.Slice:
		if t.Elem().Kind() == reflect.Uint8 {
			return binary
		}
		return list
	case reflect.String:
		return text
	case reflect.Bool:
		return boolean
	case reflect.Int, reflect.Int32, reflect.Int64:
		return integer
	case reflect.Float64:
		return number
	default:
		return opaque
	}
}

func (c *compiler) addFields(f *form, t reflect.Type) {
	defaults := c.defaults.of(t)
	_, isRoot := t.FieldByName("TypeMeta")
	for goField := range t.Fields() {
		name, options, _ := strings.Cut(goField.Tag.Get("json"), ",")
		if name == "" && goField.Anonymous {
			c.addFields(f, goField.Type)
			continue
		}
		// Only a claim is both an object and, as a template, part of one; there its status shows.
		if name == "" || name == "-" || name == "status" && isRoot && t.Name() != "PersistentVolumeClaim" {
			continue
		}
		fd := &field{name: name, form: c.compile(goField.Type), pointer: goField.Type.Kind() == reflect.Pointer}
		fd.encodesEmpty = fd.form.class == list && !strings.Contains(options, "omitempty")
		f.fields[name] = fd
		absent, hasDefault := defaults.values[name]
		if !hasDefault && !fd.pointer && !strings.Contains(options, "omitzero") {
			absent = zero(fd.form.class, strings.Contains(options, "omitempty"))
		}
		if absent != nil {
			// The defaults are of the right types, which a test holds.
			fd.absent, _, _ = walker{}.value(fd.form, absent)
			f.always = append(f.always, fd)
		}
	}
	if defaults.derive != nil {
		f.derive = append(f.derive, defaults.derive)
	}
}

// zero returns what Go's encoder writes for a zero value; nil for null or nothing.
func zero(c class, omitEmpty bool) any {
	switch {
	case c == record:
		return map[string]any{}
	case c == quantity:
		return "0"
	case c == intOrString:
		return int64(0)
	case omitEmpty:
		return nil
	case c == text:
		return ""
	case c == integer:
		return int64(0)
	case c == boolean:
		return false
	}
	return nil
}

// values are constant defaults by JSON field name.
type values = map[string]any

// defaults are those of one Go type.
type defaults struct {
	values values
	// derive runs last, on fields that are already in their stored form.
	derive func(object.Object) object.Object
}

// defaultsByType is keyed "package/version.Type", or "package.Type" for every other version.
type defaultsByType map[string]defaults

func (d defaultsByType) of(t reflect.Type) defaults {
	for _, key := range typeKeys(t) {
		if found, ok := d[key]; ok {
			return found
		}
	}
	return defaults{}
}

func typeKeys(t reflect.Type) [2]string {
	dir, version := path.Split(t.PkgPath())
	group := path.Base(dir)
	return [...]string{group + "/" + version + "." + t.Name(), group + "." + t.Name()}
}
