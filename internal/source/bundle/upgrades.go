package bundle

import (
	"fmt"
	"slices"
	"strings"

	"github.com/blang/semver/v4"

	"github.com/vestige-k8s/vestige/internal/core/manifest"
	"github.com/vestige-k8s/vestige/internal/core/object"
)

// Upgrades is what a bundle, or a catalog's entry for it, says about the bundles that it may follow.
type Upgrades struct {
	// Name is the ClusterServiceVersion's, by which other bundles refer to it.
	Name    string
	Version semver.Version
	// Replaces holds the names under both replaces and skips.
	Replaces []string
	// SkipRange may be nil.
	SkipRange semver.Range
}

// Declared reports whether the bundle names any predecessor.
func (u Upgrades) Declared() bool { return len(u.Replaces) > 0 || u.SkipRange != nil }

// Follows reports whether OLM upgrades from the other bundle to this one in one hop.
func (u Upgrades) Follows(other Upgrades) bool {
	return u.Name != other.Name && (slices.Contains(u.Replaces, other.Name) || u.SkipRange != nil && u.SkipRange(other.Version))
}

func upgradesOf(csv manifest.Doc) (Upgrades, error) {
	u := Upgrades{Name: csv.Object.Name()}
	var err error
	if text := csv.Object.Text("spec", "version"); text != "" {
		if u.Version, err = semver.ParseTolerant(text); err != nil {
			return u, fault(csv, object.Path{"spec", "version"}, "spec.version %q is not a semantic version: %v", text, err)
		}
	}
	if text := csv.Object.Annotation("olm.skipRange"); text != "" {
		if u.SkipRange, err = ParseRange(text); err != nil {
			return u, fault(csv, object.Path{"metadata", "annotations", "olm.skipRange"}, "%v", err)
		}
	}
	for _, v := range append([]any{csv.Object.Get("spec", "replaces")}, csv.Object.List("spec", "skips")...) {
		if name, _ := v.(string); name != "" {
			u.Replaces = append(u.Replaces, name)
		}
	}
	return u, nil
}

// ParseRange reads a skipRange with the library that OLM uses.
func ParseRange(text string) (versions semver.Range, err error) {
	invalid := fmt.Errorf("skipRange %q is not a range such as '>=1.0.0 <1.2.0'", text)
	// The library accepts an empty alternative, as in "1.0.0 || || 2.0.0", and panics when the range is used.
	if slices.ContainsFunc(strings.Split(text, "||"), func(part string) bool { return len(strings.TrimSpace(part)) < len("1.x") }) {
		return nil, invalid
	}
	if versions, err = semver.ParseRange(text); err != nil {
		return nil, invalid
	}
	return versions, nil
}
