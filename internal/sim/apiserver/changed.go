package apiserver

import (
	"strconv"

	"github.com/vestige-k8s/vestige/internal/core/object"
)

// changedFields follows frozen fields down to where two objects differ, as a server names only the top.
func changedFields(live, next object.Object, frozen []object.Path) (changed []object.Path) {
	for _, path := range frozen {
		before, _ := live.At(path)
		after, _ := next.At(path)
		for _, leaf := range differences(path, before, after) {
			changed = append(changed, keyed(next, leaf))
		}
	}
	return changed
}

func differences(path object.Path, before, after any) (paths []object.Path) {
	if object.Equal(before, after) {
		return nil
	}
	switch before := before.(type) {
	case map[string]any:
		if after, ok := after.(map[string]any); ok {
			for _, d := range object.Diff(before, after, nil) {
				paths = append(paths, differences(path.Child(d.Path...), d.Left, d.Right)...)
			}
			return paths
		}
	case []any:
		if after, _ := after.([]any); len(after) == len(before) {
			for i := range before {
				paths = append(paths, differences(path.Child(strconv.Itoa(i)), before[i], after[i])...)
			}
			return paths
		}
	}
	return []object.Path{path}
}
