package apiserver

import (
	"slices"

	"github.com/vestige-k8s/vestige/internal/core/object"
)

// standIns keeps CRD schemas from the field manager, which would walk and copy
// them though they lie in a list that is owned whole. Equal schemas get equal stand-ins.
type standIns []any

const standInKey = "standIn"

func (s *standIns) hide(o object.Object) object.Object {
	if !o.ID().IsCRD() {
		return o
	}
	return o.MapItems(func(version object.Object) object.Object {
		schema := version["schema"]
		if schema == nil {
			return version
		}
		i := slices.IndexFunc(*s, func(known any) bool { return object.Equal(known, schema) })
		if i < 0 {
			i, *s = len(*s), append(*s, schema)
		}
		return version.With(map[string]any{standInKey: int64(i)}, "schema")
	}, "spec", "versions")
}

func (s *standIns) restore(o object.Object) object.Object {
	if len(*s) == 0 {
		return o
	}
	return o.MapItems(func(version object.Object) object.Object {
		if i, ok := version.Get("schema", standInKey).(int64); ok {
			return version.With((*s)[i], "schema")
		}
		return version
	}, "spec", "versions")
}
