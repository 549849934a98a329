package payload

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	configv1 "github.com/openshift/api/config/v1"

	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/manifest"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/applier/cvo"
)

// IncludePrefix starts the annotations that put a manifest in a cluster profile.
const IncludePrefix = "include.release.openshift.io/"

// The annotations that select manifests.
const (
	excludePrefix         = "exclude.release.openshift.io/"
	featureGateAnnotation = "release.openshift.io/feature-gate"
	featureSetAnnotation  = "release.openshift.io/feature-set"
	capabilityAnnotation  = "capability.openshift.io/name"
)

// The first release that reads each of them.
const (
	firstExclude       cvo.Minor = 3
	firstProfile       cvo.Minor = 7
	firstOverrideGroup cvo.Minor = 9
	firstFeatureGate   cvo.Minor = 10
	firstCapability    cvo.Minor = 11
	firstFeatureSet    cvo.Minor = 12
)

// Select narrows a release that is no payload by the same annotations, under
// the newest rules. A manifest that names no profile is for every profile.
func Select(release *history.Release, options Options) error {
	if err := options.Validate(); err != nil {
		return err
	}
	return selectManifests(release, selector{options, cvo.Version{Select: cvo.Newest, Merge: cvo.Newest}, true})
}

type selector struct {
	Options
	version         cvo.Version
	profileOptional bool
}

func selectManifests(release *history.Release, s selector) error {
	var selected []history.Manifest
	regular, kept := 0, 0
	for _, m := range release.Manifests {
		if m.Role == history.Operand {
			selected = append(selected, m)
			continue
		}
		regular++
		if why := s.whyNot(m.Object); why != "" {
			s.noteUnselected(release, m, why)
			continue
		}
		if _, err := s.version.Deletes(m.Object); err != nil {
			at, _ := m.Locate(object.Path{"metadata", "annotations", cvo.DeleteAnnotation})
			return &manifest.Error{Position: at, Cause: err.Error()}
		}
		kept++
		selected = append(selected, m)
	}
	if regular > 0 && kept == 0 && s.version.Select >= firstProfile {
		return fmt.Errorf("none of the %d manifests of release %s is selected: from %s on each needs the annotation %s%s: \"true\"; check --profile and --feature-set",
			regular, release.Name, firstProfile, IncludePrefix, s.profile())
	}
	release.Manifests = selected
	if enabled := s.enabledCapabilities(); enabled != nil && s.version.Select >= firstCapability {
		all := byCapability{selected, enabled}
		all.warnOfUnknown(release)
		for _, m := range selected {
			if !allEnabled(m, enabled) {
				s.noteUnselected(release, m, "it needs the capability "+m.Object.Annotation(capabilityAnnotation))
			}
		}
		release.Manifests, release.Template = all.with(enabled), all
	}
	return nil
}

// whyNot says why a manifest is not selected; "" if it is. It decides on everything but capabilities.
func (s selector) whyNot(o object.Object) string {
	minor := s.version.Select
	annotations := o.Map("metadata", "annotations")
	gate, gated := annotations[featureGateAnnotation]
	switch {
	case len(s.Overrides) > 0 && s.unmanaged(o.ID(), minor >= firstOverrideGroup):
		return "an override leaves the object unmanaged"
	case minor >= firstExclude && s.ExcludeID != "" && annotations[excludePrefix+s.ExcludeID] == "true":
		return "it has the annotation " + excludePrefix + s.ExcludeID
	case minor >= firstProfile && !s.inProfile(annotations):
		return "it is not in the cluster's profile, which takes the annotation " + IncludePrefix + s.profile() + `: "true"`
	case minor >= firstFeatureSet && !s.inFeatureSet(annotations):
		return featureSetAnnotation + " does not select the feature set " + s.featureSet()
	case minor >= firstFeatureGate && minor < firstFeatureSet && gated && (gate != techPreview || s.featureSet() != techPreview):
		return featureGateAnnotation + " does not select the feature set " + s.featureSet()
	}
	return ""
}

// noteUnselected remembers a delete manifest that is passed over, and warns of one that no cluster would read.
func (s selector) noteUnselected(release *history.Release, m history.Manifest, why string) {
	if deletes, _ := s.version.Deletes(m.Object); !deletes {
		return
	}
	release.Unselected = append(release.Unselected, history.Unselected{Doc: m.Doc, Why: why})
	annotations := m.Object.Map("metadata", "annotations")
	for key, value := range annotations {
		if strings.HasPrefix(key, IncludePrefix) && value == "true" {
			return
		}
	}
	if !s.inProfile(annotations) {
		warn(release, m.Position, "no profile selects the delete manifest for %s, so it deletes nothing", m.Object.ID())
	}
}

func (s selector) inProfile(annotations object.Object) bool {
	if annotations[IncludePrefix+s.profile()] == "true" {
		return true
	}
	if !s.profileOptional {
		return false
	}
	for key := range annotations {
		if strings.HasPrefix(key, IncludePrefix) {
			return false
		}
	}
	return true
}

func (s selector) inFeatureSet(annotations object.Object) bool {
	if _, listed := annotations[featureSetAnnotation]; !listed {
		return true
	}
	names := strings.Split(annotations.Text(featureSetAnnotation), ",")
	return slices.Contains(names, s.featureSet()) &&
		!slices.ContainsFunc(names, func(name string) bool { return !slices.Contains(featureSets[:], name) })
}

// byCapability is a release for a cluster that lacks some capabilities. What it
// applies depends on the cluster, as an upgrade turns on any capability that an
// object already there has come to need.
type byCapability struct {
	manifests []history.Manifest
	enabled   map[string]bool
}

// Render implements history.Template.
func (b byCapability) Render(env history.Env) (*history.Rendering, error) {
	if !env.Upgrade || env.Lookup == nil {
		return &history.Rendering{Manifests: b.with(b.enabled)}, nil
	}
	enabled := maps.Clone(b.enabled)
	for _, m := range b.manifests {
		if !allEnabled(m, enabled) && m.Object.Annotation(cvo.DeleteAnnotation) == "" && len(env.Lookup(m.Object.ID())) > 0 {
			for _, name := range capabilitiesOf(m) {
				enabled[name] = true
			}
		}
	}
	return &history.Rendering{Manifests: b.with(enabled)}, nil
}

func (b byCapability) with(enabled map[string]bool) []history.Manifest {
	return slices.DeleteFunc(slices.Clone(b.manifests), func(m history.Manifest) bool { return !allEnabled(m, enabled) })
}

// warnOfUnknown catches a misspelt capability, which would otherwise just be off.
func (b byCapability) warnOfUnknown(release *history.Release) {
	for _, name := range slices.Sorted(maps.Keys(b.enabled)) {
		used := slices.ContainsFunc(b.manifests, func(m history.Manifest) bool { return slices.Contains(capabilitiesOf(m), name) })
		if !used && !slices.Contains(configv1.KnownClusterVersionCapabilities, configv1.ClusterVersionCapability(name)) {
			warn(release, object.Position{}, "%q is no capability of OpenShift or of this release; check --capabilities", name)
		}
	}
}

func capabilitiesOf(m history.Manifest) []string {
	names := m.Object.Annotation(capabilityAnnotation)
	if names == "" || m.Role == history.Operand {
		return nil
	}
	return strings.Split(names, "+")
}

func allEnabled(m history.Manifest, enabled map[string]bool) bool {
	return !slices.ContainsFunc(capabilitiesOf(m), func(name string) bool { return !enabled[name] })
}
