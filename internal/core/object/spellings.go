package object

import "slices"

// Spellings lists the paths under which a manifest can set one stored field.
func Spellings(id ID, path Path) []Path {
	paths := []Path{path}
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

// HasSpelling reports whether the object has the field under any of its Spellings.
func (o Object) HasSpelling(path Path) bool {
	return slices.ContainsFunc(Spellings(o.ID(), path), o.Has)
}
