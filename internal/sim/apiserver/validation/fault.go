package validation

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/vestige-k8s/vestige/internal/core/object"
)

// Fault is one error in a server's answer.
type Fault struct {
	*field.Error
	// At is the field at fault, with lists by index; for an immutable one, the whole of what is frozen.
	At object.Path
	// Immutable is set if the fault lies in the change and not in the object.
	Immutable bool
}

// Among reports whether another fault has the same words.
func (f Fault) Among(others []Fault) bool {
	return slices.ContainsFunc(others, func(other Fault) bool { return other.Error.Error() == f.Error.Error() })
}

// AtFieldOf reports whether another fault names the same field.
func (f Fault) AtFieldOf(others []Fault) bool {
	return slices.ContainsFunc(others, func(other Fault) bool { return other.Field == f.Field })
}

// Root is how a server names the object as a whole.
const Root = "<nil>"

// ParsePath reads a field as servers name it: spec.ports[0].name or .spec.containers[name="web"].image.
// What follows one of the flat maps is a single key, as in .metadata.labels.a.io/b.
func ParsePath(name string, flatMaps ...string) object.Path {
	var path object.Path
	for rest := strings.TrimPrefix(name, Root); rest != ""; {
		switch rest = strings.TrimPrefix(rest, "."); {
		case strings.HasPrefix(rest, "["):
			var item string
			item, rest, _ = strings.Cut(rest[1:], "]")
			path = append(path, strings.ReplaceAll(item, `"`, ""))
		case slices.Contains(flatMaps, path.Last()):
			return append(path, rest)
		default:
			end := strings.IndexAny(rest+".", ".[")
			path, rest = append(path, rest[:end]), rest[end:]
		}
	}
	return path
}
