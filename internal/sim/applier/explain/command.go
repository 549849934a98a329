package explain

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver"
)

// command returns the `kubectl patch` that repairs one cluster, or "".
func (t *trial) command() string {
	for _, paths := range t.patchSets() {
		if slices.ContainsFunc(paths, func(p object.Path) bool { return object.IsSecretValue(t.Finding.ID, p) && t.Fresh.Has(p) }) {
			continue
		}
		r, kind, text := apiserver.Request{Verb: apiserver.Patch}, "merge", ""
		if slices.ContainsFunc(slices.Concat(paths...), object.IsItem) {
			kind, text = "json", finding.Text(t.Upgraded.JSONPatch(t.Fresh, paths...))
			r.PatchType, r.Operations = types.JSONPatchType, []byte(text)
		} else {
			r.PatchType, r.Body = types.MergePatchType, t.mergePatch(paths)
			text = finding.Text(r.Body)
		}
		if t.repaired(t.send(r), history.Last(t.Manifests).Object) {
			return finding.Kubectl("patch", t.Finding.ID, "--type="+kind, "--patch="+text)
		}
	}
	return ""
}

// patchSets lists the sets of fields to try giving their fresh values, smallest first.
func (t *trial) patchSets() [][]object.Path {
	var sets [][]object.Path
	for _, path := range t.suspects() {
		if parent := path[:len(path)-1]; namesServiceAccount(path) {
			sets = append(sets, []object.Path{parent.Child("serviceAccount"), parent.Child("serviceAccountName")})
		} else {
			sets = append(sets, []object.Path{t.outermostLeftover(path)})
		}
	}
	if t.Refusal != nil {
		for _, field := range t.Refusal.Fields {
			sets = append(sets, t.differingFields(field[:len(field)-1]))
		}
	}
	return sets
}

func (t *trial) mergePatch(paths []object.Path) object.Object {
	var patch object.Object
	for _, path := range paths {
		value, _ := t.Fresh.At(path)
		patch = patch.With(value, path...)
	}
	return patch
}
