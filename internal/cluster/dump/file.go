package dump

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/vestige-k8s/vestige/internal/core/manifest"
	"github.com/vestige-k8s/vestige/internal/core/object"
)

// sink takes what a parser finds: the items of a list as they come, then the document around them.
type sink struct {
	*reader
	ctx   context.Context
	place place
	// untyped holds items until their list's kind, which YAML prints last, is known.
	untyped []located
	found   bool
	// stray is the first value that is no object: a fault only beside objects.
	stray *manifest.Error
}

type located struct {
	object object.Object
	line   int
}

func (r *reader) file(ctx context.Context, name string, content *text) error {
	s := &sink{reader: r, ctx: ctx, place: placeOf(name)}
	var err error
	switch {
	case content.isPasted():
		err = parsePasted(name, content, s)
	case content.isJSON():
		err = parseJSON(content, s)
	default:
		err = parseYAML(content, s)
	}
	if err == nil && s.stray != nil && (s.found || s.place.expectsObjects) {
		err = s.stray
	}
	if fault, ok := errors.AsType[*manifest.Error](err); ok {
		fault.File = name
		return fault
	}
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	if !s.found {
		r.skipped.Add(1)
	}
	return nil
}

// item takes an item of a list, of which head is what has been read so far.
func (s *sink) item(head object.Object, v any, line int) error {
	m, _ := v.(map[string]any)
	o := object.Object(m)
	if o["kind"] == nil && o["metadata"] != nil {
		kind, typed := itemKind(head)
		if !typed {
			s.untyped = append(s.untyped, located{o, line})
			return s.ctx.Err()
		}
		o["apiVersion"], o["kind"] = head.APIVersion(), kind
	}
	return s.value(v, line)
}

// isList reports whether a document's items are objects, as far as its kind has been read.
func isList(o object.Object) bool { return o.Kind() == "" || strings.HasSuffix(o.Kind(), "List") }

func itemKind(list object.Object) (string, bool) {
	kind, isList := strings.CutSuffix(list.Kind(), "List")
	return kind, isList && kind != "" && list.APIVersion() != ""
}

// value takes a whole value: an object, a list of them, or something else.
func (s *sink) value(v any, line int) error {
	if list, ok := v.([]any); ok {
		return s.document(object.Object{"kind": "List", "items": list}, line)
	}
	m, _ := v.(map[string]any)
	if v != nil && m == nil {
		s.notAnObject(line)
	}
	if len(m) == 0 {
		return nil
	}
	return s.document(m, line)
}

// document takes a top-level map, less the items that were already passed on.
func (s *sink) document(o object.Object, line int) error {
	if _, hasItems := o["items"]; hasItems && isList(o) {
		return s.list(o, line)
	}
	if o["kind"] == nil && !s.place.implied.Empty() {
		o["apiVersion"], o["kind"] = s.place.implied.ToAPIVersionAndKind()
	}
	switch {
	case o["metadata"] == nil || o["kind"] == nil && o["apiVersion"] == nil:
		s.notAnObject(line)
	case o.ID().Is("", "Status"), o.GVK().Group == "apidiscovery.k8s.io", o.GVK().Group == "kustomize.config.k8s.io":
	default:
		if _, cause := manifest.Fault(o); cause != "" {
			return errorAt(line, "%s", cause)
		}
		s.found = true
		s.objects.Add(1)
		if s.spool != nil {
			s.spool.add(o)
		}
		s.builder.Add(o)
	}
	return s.ctx.Err()
}

func (s *sink) notAnObject(line int) {
	if s.stray == nil {
		s.stray = errorAt(line, "this is not a Kubernetes object: it needs apiVersion, kind and metadata.name")
	}
}

func (s *sink) list(list object.Object, line int) error {
	for _, v := range list.List("items") {
		if err := s.item(list, v, line); err != nil {
			return err
		}
	}
	kind, typed := itemKind(list)
	waiting := s.untyped
	s.untyped = nil
	for _, item := range waiting {
		if !typed {
			return errorAt(item.line, "the object has no kind, and its list does not say; the file may be cut short")
		}
		if err := s.item(list, map[string]any(item.object), item.line); err != nil {
			return err
		}
	}
	if list.Kind() == "" && list.APIVersion() != "" {
		return errorAt(line, "the list that starts here has no kind; the file may be cut short")
	}
	s.found = s.found || list.APIVersion() != ""
	if typed && s.place.listsAll && list.Text("metadata", "continue") == "" {
		s.builder.Completed(schema.GroupKind{Group: list.GVK().Group, Kind: kind}, s.place.namespace)
	}
	return nil
}
