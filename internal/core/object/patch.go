package object

import (
	"slices"
	"strconv"
	"strings"

	"github.com/go-openapi/jsonpointer"
)

// PatchOperation is one step of a JSON patch.
type PatchOperation struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value,omitempty"`
}

// JSONPatch gives the fields at the paths the values that they have in another object, and removes those that it lacks.
// It first tests the key of each list item on the way, so that it fails on an object whose lists are in another order.
func (o Object) JSONPatch(wanted Object, paths ...Path) []PatchOperation {
	var tests, changes []PatchOperation
	for _, path := range paths {
		pointer, end := "", len(path)
		for i, segment := range path {
			value, found := o.At(path[:i+1])
			parent, _ := o.At(path[:i])
			switch list, isList := parent.([]any); {
			case !isList:
				pointer += "/" + jsonpointer.Escape(segment)
			case found:
				pointer += "/" + strconv.Itoa(FindItem(list, segment))
				key, _, _ := strings.Cut(segment, "=")
				item, _ := value.(map[string]any)
				test := PatchOperation{"test", pointer + "/" + jsonpointer.Escape(key), item[key]}
				if test.Value != nil && !slices.ContainsFunc(tests, func(t PatchOperation) bool { return t.Path == test.Path }) {
					tests = append(tests, test)
				}
			default:
				pointer += "/-"
			}
			if !found {
				end = i + 1
				break
			}
		}
		switch value, isWanted := wanted.At(path[:end]); {
		case !isWanted:
			changes = append(changes, PatchOperation{Op: "remove", Path: pointer})
		case o.Has(path):
			changes = append(changes, PatchOperation{"replace", pointer, value})
		default:
			changes = append(changes, PatchOperation{"add", pointer, value})
		}
	}
	return append(tests, changes...)
}
