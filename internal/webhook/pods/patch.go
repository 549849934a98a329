package pods

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"gomodules.xyz/jsonpatch/v2"
	corev1 "k8s.io/api/core/v1"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity/scc"
	"github.com/vestige-k8s/vestige/internal/webhook/review"
)

// patch returns the operations that turn a pod into the admitted one. Admission writes only
// annotations and security contexts. Both sides are our own types, so a field that those do not
// know is on neither side and stays as it is.
func patch(before, after *corev1.Pod) ([]jsonpatch.Operation, error) {
	ops, err := patchContext(scc.Place{}, before.Spec.SecurityContext, after.Spec.SecurityContext)
	if err != nil {
		return nil, err
	}
	given := map[scc.Place]*corev1.SecurityContext{}
	for place, container := range scc.AllContainers(&before.Spec) {
		given[place] = container.SecurityContext
	}
	for place, container := range scc.AllContainers(&after.Spec) {
		more, err := patchContext(place, given[place], container.SecurityContext)
		if err != nil {
			return nil, err
		}
		ops = append(ops, more...)
	}
	return append(review.PatchAnnotations(before.Annotations, after.Annotations), ops...), nil
}

func patchContext[T corev1.PodSecurityContext | corev1.SecurityContext](place scc.Place, before, after *T) ([]jsonpatch.Operation, error) {
	if before == after { // admission replaces what it changes and shares the rest
		return nil, nil
	}
	path := "/" + strings.Join(place.Path("securityContext"), "/")
	if before == nil {
		return []jsonpatch.Operation{jsonpatch.NewOperation("add", path, after)}, nil
	}
	ops, err := diff(before, after)
	if err != nil {
		return nil, fmt.Errorf("building the patch for %s: %w", path, err)
	}
	// Operations on one field depend on their order; the fields come in a map's.
	field := func(op jsonpatch.Operation) string {
		name, _, _ := strings.Cut(op.Path[1:], "/")
		return name
	}
	slices.SortStableFunc(ops, func(a, b jsonpatch.Operation) int { return strings.Compare(field(a), field(b)) })
	for i := range ops {
		ops[i].Path = path + ops[i].Path
	}
	return ops, nil
}

func diff[T any](before, after *T) ([]jsonpatch.Operation, error) {
	from, err := json.Marshal(before)
	if err != nil {
		return nil, err
	}
	to, err := json.Marshal(after)
	if err != nil {
		return nil, err
	}
	return jsonpatch.CreatePatch(from, to)
}
