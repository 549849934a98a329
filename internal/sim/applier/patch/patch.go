// Package patch computes the patches that kubectl and Helm send.
package patch

import (
	"fmt"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/jsonmergepatch"
	"k8s.io/apimachinery/pkg/util/strategicpatch"

	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver/builtin"
)

// Create returns a three-way strategic merge patch for a built-in kind. For a nil kind it
// returns a JSON merge patch, which is two-way if live is nil too.
func Create(kind *builtin.Kind, original, modified, live object.Object) (patch object.Object, err error) {
	// The library panics on a merge key that is not comparable.
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
	}()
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
	switch {
	case kind != nil:
		data, err = strategicpatch.CreateThreeWayMergePatch(text[0], text[1], text[2], kind.PatchMeta(), true)
	case live != nil:
		data, err = jsonmergepatch.CreateThreeWayJSONMergePatch(text[0], text[1], text[2])
	default:
		data, err = jsonpatch.CreateMergePatch(text[0], text[1])
	}
	if err == nil {
		err = json.Unmarshal(data, (*map[string]any)(&patch))
	}
	return patch, err
}
