// Package scc is OpenShift's SecurityContextConstraints admission as pure code: which
// SCC a pod gets, what that SCC fills in, and the exact refusal when none fits.
//
// Prepare a [Set] once and use it for any number of requests, concurrently. The
// run-level bypass comes before this package; see package runlevel.
package scc

import (
	"cmp"
	"slices"

	securityv1 "github.com/openshift/api/security/v1"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity/ocp"
)

// Options adjust a [Set]. The zero value behaves as the default OpenShift release does.
type Options struct {
	// Release is the OpenShift release to behave as.
	Release ocp.Release
	// SkipBroken passes over an SCC that cannot be resolved against the namespace and
	// lists it in [Result.Broken]. On OpenShift one such SCC blocks every pod.
	SkipBroken bool
	// AllowPartial lets the standard SCCs be absent. OpenShift refuses every pod until all exist.
	AllowPartial bool
}

// Set is a cluster's SCCs, in the order in which admission tries them. It is immutable.
type Set struct {
	options  Options
	features features
	sorted   []*securityv1.SecurityContextConstraints
	missing  []string
}

// NewSet prepares SCCs as they are stored, that is, after [Default].
// The set keeps the pointers and never writes through them.
func NewSet(sccs []*securityv1.SecurityContextConstraints, options Options) *Set {
	s := &Set{options: options, features: featuresOf(options.Release), sorted: slices.Clone(sccs)}
	slices.SortFunc(s.sorted, func(a, b *securityv1.SecurityContextConstraints) int {
		return cmp.Or(
			cmp.Compare(priority(b), priority(a)),
			cmp.Compare(Score(a, options.Release), Score(b, options.Release)),
			cmp.Compare(a.Name, b.Name),
		)
	})
	for _, name := range StandardNames(options.Release) {
		if s.Get(name) == nil {
			s.missing = append(s.missing, name)
		}
	}
	return s
}

// All returns the SCCs in the order in which they are tried. The caller must not change them.
func (s *Set) All() []*securityv1.SecurityContextConstraints { return s.sorted }

// Get returns the SCC of that name, or nil.
func (s *Set) Get(name string) *securityv1.SecurityContextConstraints {
	if i := s.index(name); i >= 0 {
		return s.sorted[i]
	}
	return nil
}

func (s *Set) index(name string) int {
	return slices.IndexFunc(s.sorted, func(c *securityv1.SecurityContextConstraints) bool { return c.Name == name })
}

func priority(c *securityv1.SecurityContextConstraints) int32 {
	if c.Priority == nil {
		return 0
	}
	return *c.Priority
}
