package replay

import (
	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/object"
)

// maxObjectNodes keeps a CRD's schema from being copied into the report for each of its labels.
const maxObjectNodes = 1500

// reportObjects are the objects that a report shows side by side, each stored once.
type reportObjects struct {
	objects map[string]object.Object
	keys    map[object.Ref]string
}

func newReportObjects() *reportObjects {
	return &reportObjects{map[string]object.Object{}, map[object.Ref]string{}}
}

// add returns an object's key; "" for nil. Of a large object it keeps the metadata and the field at path.
func (x *reportObjects) add(o object.Object, path object.Path) string {
	if key, known := x.keys[o.Ref()]; known || o == nil {
		return key
	}
	shown, whole := o.Content().Redacted(), isSmall(o)
	if !whole {
		excerpt := object.Object{"apiVersion": shown["apiVersion"], "kind": shown["kind"], "metadata": shown["metadata"]}
		if v, ok := shown.At(path); ok && len(path) > 0 && isSmall(v) {
			excerpt = excerpt.WithAt(path, v)
		}
		shown = excerpt
	}
	key := finding.NewKey(finding.Text(shown))
	x.objects[key] = shown
	if whole {
		x.keys[o.Ref()] = key
	}
	return key
}

func isSmall(v any) bool { return remaining(v, maxObjectNodes) > 0 }

// remaining takes a value's size off the budget, stopping when it is spent.
func remaining(v any, budget int) int {
	switch v := v.(type) {
	case object.Object:
		return remaining(map[string]any(v), budget)
	case map[string]any:
		for _, child := range v {
			if budget = remaining(child, budget); budget <= 0 {
				break
			}
		}
	case []any:
		for _, item := range v {
			if budget = remaining(item, budget); budget <= 0 {
				break
			}
		}
	case string:
		budget -= len(v) / 32
	}
	return budget - 1
}
