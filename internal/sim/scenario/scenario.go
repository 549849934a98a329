// Package scenario says what to replay: operations, each made by some tool with
// some values, and the routes that clusters take through them.
package scenario

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	runtimeschema "k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity/ocp"
	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/schema"
	"github.com/vestige-k8s/vestige/internal/sim/applier"
)

// Operation is one run of a tool: it installs a release, upgrades to it or rolls back to it.
type Operation struct {
	*history.Release
	applier.Attempt
	Values history.Values
	// ReuseValues keeps the default values that were in force before, as Helm's --reuse-values does.
	ReuseValues bool
	// SkipSchema leaves the values unchecked by values.schema.json.
	SkipSchema bool
	// KubeVersion is the cluster's; "" if it is not known.
	KubeVersion string
	// ReleaseName and Namespace are set where they may differ from the scenario's.
	ReleaseName, Namespace string
	// Tool applies the release. Operator, if set, applies its operands.
	Tool, Operator applier.Applier
}

// String names the operation in a route.
func (o *Operation) String() string {
	switch {
	case o.Failed:
		return o.Name + " (failed)"
	case o.Verb == applier.Rollback:
		return o.Name + " (rollback)"
	}
	return o.Name
}

// MadeBefore reports whether the release is known to be older in time than another's.
func (o *Operation) MadeBefore(other *Operation) bool { return o.Date != 0 && o.Date < other.Date }

// Owner returns the tool that has the last word on an object with these manifests.
func (o *Operation) Owner(manifests []history.Manifest) applier.Applier {
	if history.Last(manifests).Role == history.Operand && o.Operator != nil {
		return o.Operator
	}
	return o.Tool
}

// Scenario is one installed release, and all that may happen to it.
type Scenario struct {
	// History is where the releases came from.
	History *history.History
	// Name and Namespace are those that the release is installed under.
	Name, Namespace string
	// APIVersions are served beside the built-in ones.
	APIVersions []string
	// ClusterScoped holds kinds that a real cluster has without a namespace, as no release need ship their CRDs.
	ClusterScoped map[runtimeschema.GroupKind]bool
	// OpenShift, unless zero, is the release whose pod admission the cluster has.
	OpenShift ocp.Release
	// ImageUsers maps an image to its USER.
	ImageUsers map[string]string
	// Fresh, if set, shows which objects something other than a manifest creates.
	Fresh *FreshCluster

	// Operations holds every one that a route may take, oldest first.
	Operations Route
	// Routes are those to report on.
	Routes *Routes
	// Unrendered lists the releases that were left out under Options.SkipUnrendered.
	Unrendered []history.Omission
	// Notices tell the user of choices that were made.
	Notices []string
}

// Env returns what an operation's templates see in a fresh install.
func (s *Scenario) Env(o *Operation) history.Env {
	return history.Env{
		Name: cmp.Or(o.ReleaseName, s.Name), Namespace: cmp.Or(o.Namespace, s.Namespace), Values: o.Values,
		KubeVersion: o.KubeVersion, APIVersions: s.APIVersions, SkipSchema: o.SkipSchema,
	}
}

// Installs returns each operation's release as a fresh install renders it.
func (s *Scenario) Installs() ([]*history.Release, error) {
	releases := make([]*history.Release, len(s.Operations))
	for i, o := range s.Operations {
		rendered, err := o.Rendered(s.Env(o))
		if err != nil {
			return nil, o.Locate(err)
		}
		releases[i] = rendered
	}
	return releases, nil
}

// Unread returns what a replay up to the target lacks, and notices of what earlier releases lack.
func (s *Scenario) Unread(target *Operation) (unread []finding.Unread, notices []string) {
	rendered, err := target.Rendered(s.Env(target))
	if err != nil {
		rendered = target.Release
	}
	return s.History.UnreadFor(rendered)
}

// Place gives a manifest's object the namespace that the operation would create it in.
func (s *Scenario) Place(scopes *schema.Scopes, format history.Format, o object.Object) object.Object {
	if s.ClusterScoped[o.GVK().GroupKind()] {
		return o.Without("metadata", "namespace")
	}
	if format == history.Payload {
		return scopes.Place(o, "")
	}
	return scopes.Place(o, s.Namespace)
}

// Find returns the operation that a route names so, else the first of the release that a version means.
func (s *Scenario) Find(version string) (*Operation, error) {
	if i := slices.IndexFunc(s.Operations, func(o *Operation) bool { return o.String() == version }); i >= 0 {
		return s.Operations[i], nil
	}
	at, err := s.History.Find(version)
	if err != nil {
		return nil, err
	}
	release := s.History.Releases[at]
	if i := slices.IndexFunc(s.Operations, func(o *Operation) bool { return o.Release == release }); i >= 0 {
		return s.Operations[i], nil
	}
	return nil, fmt.Errorf("release %s is left out, as it does not render", release.Name)
}

// Route resolves versions, dropping those that mean the same operation as the one before.
func (s *Scenario) Route(versions ...string) (Route, error) {
	if len(versions) == 0 {
		return nil, errors.New("a route needs at least one release")
	}
	route := make(Route, len(versions))
	for i, version := range versions {
		o, err := s.Find(version)
		if err != nil {
			return nil, err
		}
		route[i] = o
	}
	return slices.Compact(route), nil
}
