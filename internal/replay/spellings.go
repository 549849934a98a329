package replay

import (
	"slices"

	"github.com/vestige-k8s/vestige/internal/object"
)

// spellings lists the paths under which a manifest can set one stored field.
func spellings(id object.ID, path object.Path) []object.Path {
	paths := []object.Path{path}
	other := func(i int, name string) {
		alias := slices.Clone(path)
		alias[i] = name
		paths = append(paths, alias)
	}
	switch {
	case id.IsSecret() && path.HasPrefix("data"):
		other(0, "stringData")
	case id.IsSecret() && path.HasPrefix("stringData"):
		other(0, "data")
	case path.Last() == "serviceAccount":
		other(len(path)-1, "serviceAccountName")
	case path.Last() == "serviceAccountName":
		other(len(path)-1, "serviceAccount")
	}
	return paths
}

// holds reports whether an object has the field under any spelling.
func holds(o object.Object, path object.Path) bool {
	return slices.ContainsFunc(spellings(o.ID(), path), o.Has)
}
