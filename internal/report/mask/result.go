package mask

import (
	"reflect"
	"slices"
	"strings"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/object"
)

// Apply returns a copy of a report, a plan or a message that is fit for output. It goes by the types
// of the exported fields, so that a new field or kind of finding is masked without a change here:
//
//   - An object.Object is a whole object, and a field named Values holds a chart's values.
//   - Any other tree is the value at the nearest field Path, in the object of the nearest field ID.
//   - A string is a message that may quote a value, unless nameFields lists it.
//
// Fields that JSON leaves out, or that have the tag mask:"-", are shared with the original, as they are.
func Apply[T any](m *Mask, result T) T {
	w := &walker{Mask: m, verdicts: set{}}
	value := reflect.ValueOf(&result).Elem()
	if m.active() {
		w.survey = &survey{}
		w.walk(value, place{})
		w.needles, w.survey = w.survey.needles(w), nil
	}
	value.Set(w.walk(value, place{}))
	return result
}

// nameFields are the string fields that identify something. Programs match on them, so they never change.
var nameFields = strings.Fields(`Key Rule Name Namespace Kind Group APIVersion UID File At BornIn Via From To Target TargetRoot
	Release Releases Births Version DroppedIn Paths Applier Appliers Manager Upgraded Fresh Finding Findings ExplainedBy
	ValuesFiles ReleaseName Explored UndoFile Pods SCC ServiceAccount Container Deployment Install Chart Tool`)

// place is where in a result a value stands.
type place struct {
	id    object.ID
	path  object.Path
	field string
	// quoted are the hidden values of the finding or step that it belongs to.
	quoted []string
}

// walker copies a result. While survey is set it only takes notes.
type walker struct {
	*Mask
	survey   *survey
	needles  []needle
	verdicts set
}

func (w *walker) hides(literal string) bool {
	hidden, known := w.verdicts[literal]
	if !known {
		hidden = w.Mask.hides(literal)
		w.verdicts[literal] = hidden
	}
	return hidden
}

func (w *walker) walk(v reflect.Value, at place) reflect.Value {
	if v.IsZero() {
		return v
	}
	out := reflect.New(v.Type()).Elem()
	switch v.Kind() {
	case reflect.String:
		out.SetString(w.text(v, at))
	case reflect.Interface:
		out.Set(reflect.ValueOf(w.tree(v.Interface(), at)))
	case reflect.Pointer:
		out.Set(reflect.New(v.Type().Elem()))
		out.Elem().Set(w.walk(v.Elem(), at))
	case reflect.Struct:
		out.Set(v)
		w.structure(out, at)
	case reflect.Slice:
		out.Set(reflect.MakeSlice(v.Type(), v.Len(), v.Len()))
		if v.Type() == reflect.TypeFor[object.Path]() {
			at.field = "Name"
		}
		for i := range v.Len() {
			out.Index(i).Set(w.walk(v.Index(i), at))
		}
	case reflect.Map:
		if tree := reflect.TypeFor[map[string]any](); v.CanConvert(tree) {
			o := object.Object(v.Convert(tree).Interface().(map[string]any))
			if o.Kind() != "" {
				at.id, at.path = o.ID(), nil
			}
			return reflect.ValueOf(w.tree(o, at)).Convert(v.Type())
		}
		out.Set(reflect.MakeMapWithSize(v.Type(), v.Len()))
		for key, item := range v.Seq2() {
			out.SetMapIndex(key, w.walk(item, at))
		}
	default:
		return v
	}
	return out
}

// structure masks the fields of a copy, in place.
func (w *walker) structure(v reflect.Value, at place) {
	if id, ok := fieldOf[object.ID](v, "ID"); ok {
		at.id, at.path = id, nil
		if w.survey == nil && w.active() {
			local := walker{Mask: w.Mask, survey: &survey{}, verdicts: w.verdicts}
			local.walk(v, at)
			at.quoted = slices.Concat(at.quoted, local.survey.hidden.sorted())
		}
	}
	if path, ok := fieldOf[object.Path](v, "Path"); ok {
		at.path = path
	}
	before, _ := fieldOf[string](v, "Command")
	for i := range v.NumField() {
		if field := v.Type().Field(i); field.IsExported() && field.Tag.Get("json") != "-" && field.Tag.Get("mask") != "-" {
			at.field = field.Name
			v.Field(i).Set(w.walk(v.Field(i), at))
		}
	}
	// Run as it stands, the command would write the stand-in to a cluster.
	if fix, ok := v.Addr().Interface().(*finding.Fix); ok && fix.Command != before {
		fix.Command, fix.Summary = "", strings.TrimSpace(fix.Summary+" The command holds a hidden value; --show-values prints it.")
	}
}

// fieldOf returns a struct's own field, and not one of a struct that it embeds.
func fieldOf[T any](v reflect.Value, name string) (value T, ok bool) {
	for i := range v.NumField() {
		if field := v.Type().Field(i); field.Name == name && field.Type == reflect.TypeFor[T]() {
			return v.Field(i).Interface().(T), true
		}
	}
	return value, false
}

func (w *walker) tree(tree any, at place) any {
	if at.field == "Values" {
		masked, _ := mapLeaves(tree, nil, func(_ object.Path, leaf any) any {
			if text, _ := textOf(leaf); w.active() && w.given[text] {
				return Hidden
			}
			return leaf
		})
		return masked
	}
	f := fields{hide: w.hides}
	if s := w.survey; s != nil {
		f.other = s.public.add
		f.hide = func(literal string) bool {
			if w.hides(literal) {
				s.hidden.add(literal)
			}
			return false
		}
	}
	masked, _ := f.mask(at.id, at.path, tree)
	if len(w.secrets) > 0 {
		masked, _ = mapLeaves(masked, nil, func(_ object.Path, leaf any) any {
			if text, ok := leaf.(string); ok {
				return w.withoutSecrets(text, true)
			}
			return leaf
		})
	}
	return masked
}

func (w *walker) text(v reflect.Value, at place) string {
	text := v.String()
	// A string of another type is one of a few fixed words, such as a severity.
	isName := v.Type() != reflect.TypeFor[string]() || slices.Contains(nameFields, at.field)
	switch {
	case w.survey != nil && isName:
		w.survey.public.add(text)
	case w.survey != nil:
		w.survey.messages.add(text)
	case !isName && w.active():
		return w.withoutSecrets(w.message(text, at.quoted), at.field == "Error")
	case !isName:
		return w.withoutSecrets(text, at.field == "Error")
	}
	return text
}
