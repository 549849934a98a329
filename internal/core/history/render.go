package history

import (
	"slices"

	"github.com/vestige-k8s/vestige/internal/core/manifest"
	"github.com/vestige-k8s/vestige/internal/core/object"
)

// Values are what a user passes to a chart. They are never changed in place, so the map itself can key a cache.
type Values map[string]any

// Template renders a release. Calls may be concurrent, and the same Env gives the same Rendering, which must not be changed.
type Template interface {
	Render(Env) (*Rendering, error)
}

// Env is all that a template can learn of the user and the cluster.
type Env struct {
	// Name and Namespace are those that the release is installed under.
	Name, Namespace string
	Values          Values
	// DefaultsFrom is the release whose default values stay in force, as under
	// Helm's --reuse-values; nil for the release's own.
	DefaultsFrom *Release
	// KubeVersion is "" for the default. APIVersions are served beside the built-in ones.
	KubeVersion string
	APIVersions []string
	// SkipSchema leaves the values unchecked by values.schema.json.
	SkipSchema bool
	// Upgrade is unset for an install.
	Upgrade bool
	// Lookup returns the live objects that match; an empty Namespace or Name matches any. Nil finds nothing.
	Lookup func(object.ID) []object.Object
}

// Rendering is the manifests to apply, in order. Their namespaces are as written.
type Rendering struct {
	Manifests []Manifest
	// Warnings and Unread add to the release's own.
	Warnings, Unread []manifest.Error
	// Static means that an upgrade of any cluster renders the same as this install.
	Static bool
	// Includes counts the calls of named templates, which tell how much work a rendering is.
	Includes int
	// Oversize, which only a chart has, returns nil if Helm's record of the release fits in a Secret. The first call may be slow.
	Oversize func() *Oversize
}

// Oversize describes a record that is too large.
type Oversize struct {
	Bytes int
	// LargestFile is the chart's file that takes most of it.
	LargestFile string
}

// Render returns the release's manifests.
func (r *Release) Render(env Env) (*Rendering, error) {
	if r.Template == nil {
		return &Rendering{Manifests: r.Manifests, Static: true}, nil
	}
	return r.Template.Render(env)
}

// Rendered returns a copy of the release with what one rendering gives.
func (r *Release) Rendered(env Env) (*Release, error) {
	rendering, err := r.Render(env)
	if err != nil {
		return nil, err
	}
	rendered := *r
	rendered.Manifests, rendered.Warnings = rendering.Manifests, slices.Concat(r.Warnings, rendering.Warnings)
	rendered.Unread = slices.Concat(r.Unread, rendering.Unread)
	return &rendered, nil
}

// ReleaseID stands for an installed release as a whole, where a finding is about no one object.
func ReleaseID(namespace, name string) object.ID {
	return object.ID{Group: "helm.sh", Kind: "Release", Namespace: namespace, Name: name}
}

// LookupFinds reports whether a template's lookup finds the object.
func LookupFinds(query, id object.ID) bool {
	return id.Is(query.Group, query.Kind) && (query.Name == "" || query.Name == id.Name) &&
		(query.Namespace == "" || id.Namespace == "" || query.Namespace == id.Namespace)
}
