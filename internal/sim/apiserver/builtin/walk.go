package builtin

import (
	"encoding/base64"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/vestige-k8s/vestige/internal/core/object"
)

// walker rewrites a value by its form. Each method also reports whether the value changed.
type walker struct {
	// asWritten drops unknown fields and checks types, but does nothing else.
	asWritten bool
	schemas   *Schemas
}

func (w walker) root(f *form, o object.Object) (object.Object, error) {
	out, _, err := w.record(f, o)
	if err != nil {
		return nil, err
	}
	return out, nil
}

func (w walker) value(f *form, v any) (any, bool, *TypeError) {
	if v == nil || f.class == opaque {
		return v, false, nil
	}
	switch node := v.(type) {
	case map[string]any:
		switch {
		case f.isSchema && w.schemas != nil:
			return w.schema(f, node)
		case f.class == record:
			return w.record(f, node)
		case f.class == dictionary:
			return w.dictionary(f.elem, node)
		case f.class == schemaOrOther:
			return w.record(f.elem, node)
		}
	case []any:
		if f.class == list {
			if out, changed, err := w.list(f.elem, node); changed || err != nil {
				return out, changed, err
			}
			return v, false, nil
		}
	}
	out, ok := scalar(f.class, v)
	switch {
	case f.class == schemaOrOther, ok && w.asWritten, !ok && IsPlaceholder(v):
		return v, false, nil
	case !ok:
		return nil, false, &TypeError{Want: f.class.String(), Got: describe(v, f.class)}
	}
	return out, out != v, nil
}

func (w walker) schema(f *form, m object.Object) (map[string]any, bool, *TypeError) {
	known, ok := w.schemas.stored.Load(m.Ref())
	if !ok {
		out, _, err := w.record(f, m)
		if err != nil {
			return nil, false, err
		}
		known, _ = w.schemas.stored.LoadOrStore(m.Ref(), out)
		w.schemas.stored.LoadOrStore(object.Object(out).Ref(), out)
	}
	out := known.(map[string]any)
	return out, !object.Same(out, m), nil
}

func (w walker) record(f *form, m map[string]any) (map[string]any, bool, *TypeError) {
	d := object.Draft{Map: m}
	var fault *TypeError
	for key, v := range m {
		fd := f.fields[key]
		if fd == nil {
			d.Put(key, nil)
			continue
		}
		out, changed, err := w.value(fd.form, v)
		switch {
		case err != nil:
			fault = first(fault, err.under(key))
		case !w.asWritten && fd.isUnset(out):
			if fd.absent == nil || !object.Equal(fd.absent, v) {
				d.Put(key, fd.absent)
			}
		case changed:
			d.Put(key, out)
		}
	}
	if fault != nil || w.asWritten {
		return d.Map, d.Changed, fault
	}
	for _, fd := range f.always {
		if _, ok := d.Map[fd.name]; !ok {
			d.Put(fd.name, fd.absent)
		}
	}
	for _, derive := range f.derive {
		d.Map = derive(d.Map)
	}
	return d.Map, !object.Same(d.Map, m), nil
}

// first picks among the faults of a map, whose order is random.
func first(a, b *TypeError) *TypeError {
	if a != nil && a.Path[0] < b.Path[0] {
		return a
	}
	return b
}

// isUnset reports whether the Go field would not differ from one that was left out.
func (fd *field) isUnset(v any) bool {
	switch v := v.(type) {
	case nil:
		return true
	case []any:
		return len(v) == 0 && fd.form.class == list
	case map[string]any:
		return len(v) == 0 && fd.form.class == dictionary
	case string:
		return v == "" && !fd.pointer && fd.form.class != intOrString
	case int64:
		return v == 0 && !fd.pointer
	case bool:
		return !v && !fd.pointer
	}
	return false
}

func (w walker) dictionary(elem *form, m map[string]any) (map[string]any, bool, *TypeError) {
	d := object.Draft{Map: m}
	var fault *TypeError
	for key, v := range m {
		out, changed, err := w.element(elem, v)
		if err != nil {
			fault = first(fault, err.under(key))
		} else if changed {
			d.Put(key, out)
		}
	}
	return d.Map, d.Changed, fault
}

func (w walker) list(elem *form, items []any) ([]any, bool, *TypeError) {
	out, copied := items, false
	for i, v := range items {
		item, changed, err := w.element(elem, v)
		if err != nil {
			return nil, false, err.under(strconv.Itoa(i))
		}
		if changed && !copied {
			out, copied = slices.Clone(items), true
		}
		if changed {
			out[i] = item
		}
	}
	return out, copied, nil
}

// element is value for a list's or dictionary's entries, where null decodes as a zero.
func (w walker) element(f *form, v any) (any, bool, *TypeError) {
	if v != nil || w.asWritten {
		return w.value(f, v)
	}
	switch f.class {
	case binary:
		v = ""
	case milliQuantity:
		v = "0"
	default:
		v = zero(f.class, false)
	}
	out, _, err := w.value(f, v)
	return out, out != nil, err
}

// scalar returns the canonical value, or false if the class cannot hold v.
func scalar(c class, v any) (any, bool) {
	switch value := v.(type) {
	case string:
		switch {
		case c == quantity || c == milliQuantity:
			return canonicalQuantity(value, c)
		case c == binary && strings.ContainsAny(value, "\r\n"):
			if data, err := base64.StdEncoding.DecodeString(value); err == nil {
				return base64.StdEncoding.EncodeToString(data), true
			}
		}
		// Text that is not base64 passes: it is how people mark a CA bundle to be filled in.
		return v, c == text || c == binary || c == intOrString
	case bool:
		return v, c == boolean
	case int64, float64:
		if c == quantity || c == milliQuantity {
			return canonicalQuantity(fmt.Sprint(v), c)
		}
		if f, ok := v.(float64); ok && c != number {
			return int64(f), (c == integer || c == intOrString) && f == math.Trunc(f)
		}
		return v, c == integer || c == intOrString || c == number
	}
	return nil, false
}

func canonicalQuantity(written string, c class) (any, bool) {
	q, err := resource.ParseQuantity(strings.TrimSpace(written))
	if c == milliQuantity {
		q.RoundUp(resource.Milli)
	}
	return q.String(), err == nil
}

func (c class) String() string {
	return map[class]string{
		record: "a map", dictionary: "a map", list: "a list", text: "a string", integer: "a whole number",
		number: "a number", boolean: "true or false", binary: "base64 text", intOrString: "a whole number or a string",
		quantity: "a quantity such as 500m or 1Gi", milliQuantity: "a quantity such as 500m or 1Gi",
	}[c]
}

func describe(v any, want class) string {
	got := "a number"
	switch v.(type) {
	case map[string]any:
		return "a map"
	case []any:
		return "a list"
	case string:
		return "text"
	case bool:
		got = "a boolean"
	case float64:
		got = "a fraction"
	}
	if want == text || want == binary {
		got += "; put the value in quotes"
	}
	return got
}
