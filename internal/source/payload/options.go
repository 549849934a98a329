package payload

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	configv1 "github.com/openshift/api/config/v1"

	"github.com/vestige-k8s/vestige/internal/core/object"
)

// The settings of a cluster that chose none.
const (
	DefaultProfile    = "self-managed-high-availability"
	DefaultFeatureSet = "Default"
)

const techPreview = "TechPreviewNoUpgrade"

var featureSets = [...]string{
	DefaultFeatureSet, techPreview, "DevPreviewNoUpgrade", "CustomNoUpgrade", "LatencySensitive", "IPv6DualStackNoUpgrade", "OKD",
}

// Options describe the cluster that a payload is for. The zero value is a
// default installation with every capability.
type Options struct {
	Profile    string
	FeatureSet string
	// Capabilities are those enabled, by name or by baseline set (None, v4.14, vCurrent). Nil enables all.
	Capabilities []string
	// Overrides are ClusterVersion's spec.overrides.
	Overrides []Override
	// ExcludeID is the identifier that a hosted cluster's operator runs with.
	ExcludeID string
	// CVOVersion pins the rules to one release's.
	CVOVersion string
	// Follows is as in history.Release.
	Follows string
	// ReleaseImage fills {{.ReleaseImage}}; the default is PlaceholderImage.
	ReleaseImage string
}

// Validate reports a setting that no cluster can have.
func (o Options) Validate() error {
	if !slices.Contains(featureSets[:], o.featureSet()) {
		return fmt.Errorf("unknown feature set %q; choose from %s", o.FeatureSet, strings.Join(featureSets[:], ", "))
	}
	return nil
}

func (o Options) profile() string    { return cmp.Or(o.Profile, DefaultProfile) }
func (o Options) featureSet() string { return cmp.Or(o.FeatureSet, DefaultFeatureSet) }

// enabledCapabilities expands baseline sets. It is nil if all are enabled.
func (o Options) enabledCapabilities() map[string]bool {
	if o.Capabilities == nil {
		return nil
	}
	enabled := map[string]bool{}
	for _, name := range o.Capabilities {
		set, isSet := configv1.ClusterVersionCapabilitySets[configv1.ClusterVersionCapabilitySet(name)]
		if !isSet {
			enabled[name] = true
		}
		for _, capability := range set {
			enabled[string(capability)] = true
		}
	}
	return enabled
}

// Override takes an object out of the operator's hands, or leaves it there.
type Override struct {
	object.ID
	Unmanaged bool
}

// ParseOverride reads KIND[.GROUP]/[NAMESPACE/]NAME as an unmanaged object.
func ParseOverride(text string) (Override, error) {
	parts := strings.Split(text, "/")
	if len(parts) < 2 || len(parts) > 3 || slices.Contains(parts, "") || parts[0][0] < 'A' || parts[0][0] > 'Z' {
		return Override{}, fmt.Errorf("%q is not Kind[.group]/[namespace/]name, such as Deployment.apps/shop/web", text)
	}
	id := object.ID{Name: parts[len(parts)-1]}
	id.Kind, id.Group, _ = strings.Cut(parts[0], ".")
	if len(parts) == 3 {
		id.Namespace = parts[1]
	}
	return Override{id, true}, nil
}

// Unmanaged reports whether an override takes the object out of management.
func (o Options) Unmanaged(id object.ID) bool { return o.unmanaged(id, true) }

func (o Options) unmanaged(id object.ID, byGroup bool) bool {
	for _, override := range o.Overrides {
		if override.Kind == id.Kind && override.Name == id.Name &&
			(id.Namespace == "" || override.Namespace == id.Namespace) &&
			(!byGroup || object.CurrentGroup(override.Group, override.Kind) == id.Group) {
			return override.Unmanaged
		}
	}
	return false
}
