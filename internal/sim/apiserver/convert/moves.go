package convert

import (
	"strings"

	"github.com/vestige-k8s/vestige/internal/core/object"
)

// moves lists fields by their dotted paths in an old and in the current version.
type moves []struct{ old, current string }

func (m moves) up(o object.Object) object.Object {
	for _, field := range m {
		o = move(o, field.old, field.current)
	}
	return o
}

func (m moves) down(o object.Object) object.Object {
	for _, field := range m {
		o = move(o, field.current, field.old)
	}
	return o
}

// move also removes the maps that it empties.
func move(o object.Object, from, to string) object.Object {
	keys := strings.Split(from, ".")
	value := o.Get(keys...)
	if value == nil {
		return o
	}
	o = o.Without(keys...)
	for keys = keys[:len(keys)-1]; len(keys) > 0 && len(o.Map(keys...)) == 0; keys = keys[:len(keys)-1] {
		o = o.Without(keys...)
	}
	return o.With(value, strings.Split(to, ".")...)
}
