package manual

import (
	"cmp"
	"encoding"
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"github.com/vestige-k8s/vestige/internal/command/apply"
	"github.com/vestige-k8s/vestige/internal/command/fixcluster"
)

// The commands that need a cluster are held to their fields by type, which also covers those that a run would leave out.
func TestVersion1JSONFieldsOfClusterCommandsRemain(t *testing.T) {
	var now []string
	now = jsonFields(now, "apply", reflect.TypeFor[apply.Plan]())
	now = jsonFields(now, "status.releases[]", reflect.TypeFor[apply.Status]())
	now = jsonFields(now, "fix", reflect.TypeFor[fixcluster.Summary]())
	if lost := lacking(strings.Fields(frozen(t, "cluster-fields.txt")), now); len(lost) > 0 {
		t.Errorf("lost %q", lost)
	}
}

// jsonFields appends the path and kind of every value that a type can write.
func jsonFields(found []string, path string, of reflect.Type) []string {
	switch pointer := reflect.PointerTo(of); {
	case pointer.Implements(reflect.TypeFor[json.Marshaler]()), pointer.Implements(reflect.TypeFor[encoding.TextMarshaler]()):
		return append(found, path)
	case of.Kind() == reflect.Pointer:
		return jsonFields(found, path, of.Elem())
	case of.Kind() == reflect.Slice:
		return jsonFields(found, path+"[]", of.Elem())
	case of.Kind() != reflect.Struct:
		return append(found, path+":"+of.Kind().String())
	}
	for field := range of.Fields() {
		switch name, _, _ := strings.Cut(field.Tag.Get("json"), ","); {
		case field.Anonymous && name == "":
			found = jsonFields(found, path, field.Type)
		case field.IsExported() && name != "-":
			found = jsonFields(found, path+"."+cmp.Or(name, field.Name), field.Type)
		}
	}
	return found
}
