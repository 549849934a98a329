package bundle

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/blang/semver/v4"

	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/manifest"
	"github.com/vestige-k8s/vestige/internal/core/object"
)

// Upgrades is what a bundle, or a catalog's entry for it, says about the bundles that it may follow.
type Upgrades struct {
	// Name is the ClusterServiceVersion's, by which other bundles refer to it.
	Name    string
	Version semver.Version
	// Release tells apart the bundles of one version; it is mostly "".
	Release string
	// Replaces holds the name under replaces, or "", and then those under skips.
	Replaces []string
	// SkipRange may be nil.
	SkipRange semver.Range
	// Channels are those that a bundle's own annotations put it in.
	Channels []string
}

// Label names the bundle as a release: by its version, with its release as build metadata.
func (u Upgrades) Label() string { return label(u.Version.String(), u.Release) }

func label(version, release string) string {
	switch {
	case release == "" || version == "":
		return version
	case strings.Contains(version, "+"):
		return version + "." + release
	}
	return version + "+" + release
}

// Compare orders bundles by version, and then by release.
func (u Upgrades) Compare(other Upgrades) int {
	return cmp.Or(u.Version.Compare(other.Version), history.CompareBuilds("+"+u.Release, "+"+other.Release))
}

// Declared reports whether the bundle names any predecessor.
func (u Upgrades) Declared() bool { return strings.Join(u.Replaces, "") != "" || u.SkipRange != nil }

// Follows reports whether OLM upgrades from the other bundle to this one in one hop.
func (u Upgrades) Follows(other Upgrades) bool {
	return u.Name != other.Name && (slices.Contains(u.Replaces, other.Name) || u.SkipRange != nil && u.SkipRange(other.Version))
}

func upgradesOf(csv manifest.Doc, release *history.Release) (Upgrades, error) {
	u := Upgrades{Name: csv.Object.Name(), Release: releaseOf(csv), Replaces: []string{csv.Object.Text("spec", "replaces")}}
	var err error
	if text := csv.Object.Text("spec", "version"); text != "" {
		if u.Version, err = semver.ParseTolerant(text); err != nil {
			return u, fault(csv, object.Path{"spec", "version"}, "spec.version %q is not a semantic version: %v", text, err)
		}
	}
	if text := csv.Object.Annotation("olm.skipRange"); text != "" {
		if u.SkipRange, err = ParseRange(text); err != nil {
			at, _ := csv.Locate(object.Path{"metadata", "annotations", "olm.skipRange"})
			release.Warnings = append(release.Warnings, manifest.Error{Position: at, Cause: err.Error()})
		}
	}
	for _, v := range csv.Object.List("spec", "skips") {
		if name, _ := v.(string); name != "" {
			u.Replaces = append(u.Replaces, name)
		}
	}
	return u, nil
}

// releaseOf reads spec.release, which people also write as a number.
func releaseOf(csv manifest.Doc) string {
	if release := csv.Object.Get("spec", "release"); release != nil {
		return fmt.Sprint(release)
	}
	return ""
}

// ParseRange reads a skipRange with the library that OLM uses.
func ParseRange(text string) (versions semver.Range, err error) {
	invalid := fmt.Errorf("skipRange %q is not a range such as '>=1.0.0 <1.2.0', so OLM passes over it", text)
	// The library accepts an empty alternative, as in "1.0.0 || || 2.0.0", and panics when the range is used.
	if slices.ContainsFunc(strings.Split(text, "||"), func(part string) bool { return len(strings.TrimSpace(part)) < len("1.x") }) {
		return nil, invalid
	}
	if versions, err = semver.ParseRange(text); err != nil {
		return nil, invalid
	}
	return versions, nil
}
