package replay

import (
	"slices"
	"strconv"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/object"
)

// details breaks two lists of named items, such as a CRD's versions, into the
// fields that differ, descriptions last. It returns nil for any other values.
func details(path object.Path, value, freshValue any) []finding.Detail {
	left, _ := value.([]any)
	right, _ := freshValue.([]any)
	if len(left) == 0 || len(right) == 0 {
		return nil
	}
	key := func(list []any) object.Object { return object.Object{path.Last(): list} }
	shape := &object.Shape{Keys: []string{"name"}}
	shape.Fields = map[string]*object.Shape{"*": shape}
	var found []finding.Detail
	if slices.ContainsFunc(slices.Concat(left, right), func(item any) bool { return project(item, object.Path{"name"}) == nil }) {
		found = byPosition(path, left, right)
	} else {
		for _, d := range object.Diff(key(left), key(right), shape) {
			found = append(found, finding.Detail{Path: path.Child(d.Path[1:]...), Value: d.Left, FreshValue: d.Right})
		}
	}
	if len(found) == 1 && len(found[0].Path) == len(path) {
		return nil
	}
	slices.SortStableFunc(found, func(a, b finding.Detail) int { return rankOf(a.IsDescription()) - rankOf(b.IsDescription()) })
	return found[:min(len(found), finding.MaxDetails)]
}

// byPosition compares lists of maps that have no names, if they are of one length.
func byPosition(path object.Path, left, right []any) []finding.Detail {
	if len(left) != len(right) {
		return nil
	}
	var found []finding.Detail
	for i := range left {
		a, aOK := left[i].(map[string]any)
		b, bOK := right[i].(map[string]any)
		if !aOK || !bOK {
			return nil
		}
		for _, d := range object.Diff(a, b, nil) {
			found = append(found, finding.Detail{Path: path.Child(strconv.Itoa(i)).Child(d.Path...), Value: d.Left, FreshValue: d.Right})
		}
	}
	return found
}

func rankOf(last bool) int {
	if last {
		return 1
	}
	return 0
}
