// Package patch computes the patches that kubectl and Helm send.
package patch

import (
	"maps"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/jsonmergepatch"

	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver/builtin"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver/strategic"
)

// Create returns a three-way strategic merge patch for a built-in kind. For a nil kind it
// returns a JSON merge patch, which is two-way if live is nil too.
func Create(kind *builtin.Kind, original, modified, live object.Object) (patch object.Object, err error) {
	if kind != nil {
		return strategic.Create(kind.PatchMeta(), original, modified, live)
	}
	if live == nil {
		original, modified = withoutCommon(original, modified)
	}
	var text [3][]byte
	for i, side := range [...]object.Object{original, modified, live} {
		if side == nil {
			continue
		}
		if text[i], err = json.Marshal(side); err != nil {
			return nil, err
		}
	}
	var data []byte
	if live != nil {
		data, err = jsonmergepatch.CreateThreeWayJSONMergePatch(text[0], text[1], text[2])
	} else {
		data, err = jsonpatch.CreateMergePatch(text[0], text[1])
	}
	if err == nil {
		err = json.Unmarshal(data, (*map[string]any)(&patch))
	}
	return patch, err
}

// withoutCommon spares the library, which works on text, the fields that two objects agree on.
func withoutCommon(a, b object.Object) (object.Object, object.Object) {
	a, b = maps.Clone(a), maps.Clone(b)
	for key, value := range a {
		if other, ok := b[key]; ok && object.Equal(value, other) {
			delete(a, key)
			delete(b, key)
		} else if a.Map(key) != nil && b.Map(key) != nil {
			left, right := withoutCommon(a.Map(key), b.Map(key))
			a[key], b[key] = map[string]any(left), map[string]any(right)
		}
	}
	return a, b
}
