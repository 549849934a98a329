package scc

import (
	"errors"
	"fmt"
	"slices"

	securityv1 "github.com/openshift/api/security/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity/uidrange"
)

// namespaceRanges is a namespace's annotations, parsed once for all candidates.
// An error matters only to an SCC that needs that annotation.
type namespaceRanges struct {
	namespace string
	uids      uidrange.Block
	level     string
	groups    []securityv1.IDRange

	uidErr, levelErr, groupErr error
}

func readRanges(namespace *corev1.Namespace) namespaceRanges {
	r := namespaceRanges{namespace: namespace.Name}
	var uids string
	uids, r.uidErr = nonEmpty(namespace, uidrange.UIDRangeAnnotation)
	if r.uidErr == nil {
		r.uids, r.uidErr = uidrange.ParseBlock(uids)
	}
	r.level, r.levelErr = nonEmpty(namespace, uidrange.MCSAnnotation)

	groups, ok := namespace.Annotations[uidrange.SupplementalGroupsAnnotation]
	if !ok {
		groups = uids
	}
	if groups == "" {
		r.groupErr = fmt.Errorf("unable to find groups using %s and %s annotations", uidrange.SupplementalGroupsAnnotation, uidrange.UIDRangeAnnotation)
		return r
	}
	var blocks []uidrange.Block
	blocks, r.groupErr = uidrange.ParseBlocks(groups)
	for _, b := range blocks {
		r.groups = append(r.groups, securityv1.IDRange{Min: int64(b.Start), Max: int64(b.End)})
	}
	return r
}

func nonEmpty(namespace *corev1.Namespace, key string) (string, error) {
	value, ok := namespace.Annotations[key]
	switch {
	case !ok:
		return "", fmt.Errorf("unable to find annotation %s", key)
	case value == "":
		return "", fmt.Errorf("found annotation %s but it was empty", key)
	}
	return value, nil
}

func takesUIDs(c *securityv1.SecurityContextConstraints) bool {
	return c.RunAsUser.Type == securityv1.RunAsUserStrategyMustRunAsRange && c.RunAsUser.UIDRangeMin == nil && c.RunAsUser.UIDRangeMax == nil
}

func takesLevel(c *securityv1.SecurityContextConstraints) bool {
	options := c.SELinuxContext.SELinuxOptions
	return c.SELinuxContext.Type == securityv1.SELinuxStrategyMustRunAs && (options == nil || options.Level == "")
}

func takesFSGroup(c *securityv1.SecurityContextConstraints) bool {
	return c.FSGroup.Type == securityv1.FSGroupStrategyMustRunAs && len(c.FSGroup.Ranges) == 0
}

func takesGroups(c *securityv1.SecurityContextConstraints) bool {
	return c.SupplementalGroups.Type == securityv1.SupplementalGroupsStrategyMustRunAs && len(c.SupplementalGroups.Ranges) == 0
}

// dropBroken splits the SCCs into those that resolve and those that do not.
func (r *namespaceRanges) dropBroken(sccs []*securityv1.SecurityContextConstraints) ([]*securityv1.SecurityContextConstraints, []Broken) {
	var broken []Broken
	for _, c := range sccs {
		if err := r.resolvable(c); err != nil {
			broken = append(broken, Broken{Name: c.Name, Message: err.Error()})
		}
	}
	if len(broken) == 0 {
		return sccs, nil
	}
	return slices.DeleteFunc(slices.Clone(sccs), func(c *securityv1.SecurityContextConstraints) bool {
		return slices.ContainsFunc(broken, func(b Broken) bool { return b.Name == c.Name })
	}), broken
}

func (r *namespaceRanges) resolvable(c *securityv1.SecurityContextConstraints) error {
	const format = "unable to find pre-allocated %s annotation for namespace %s while trying to configure SCC %s: %w"
	switch {
	case r.uidErr != nil && takesUIDs(c):
		return fmt.Errorf(format, "uid", r.namespace, c.Name, r.uidErr)
	case r.levelErr != nil && takesLevel(c):
		return fmt.Errorf(format, "mcs", r.namespace, c.Name, r.levelErr)
	case r.groupErr != nil && (takesFSGroup(c) || takesGroups(c)):
		return fmt.Errorf(format, "group", r.namespace, c.Name, r.groupErr)
	}
	if err := incomplete(c); err != nil {
		return fmt.Errorf("error creating provider for SCC %s in namespace %s: %w", c.Name, r.namespace, err)
	}
	return nil
}

// incomplete returns why the SCC is broken in every namespace, or nil.
// [Validate] accepts some such SCCs, as OpenShift does.
func incomplete(c *securityv1.SecurityContextConstraints) error {
	user := &c.RunAsUser
	ownRange := user.Type == securityv1.RunAsUserStrategyMustRunAsRange && !takesUIDs(c)
	switch {
	case user.Type == securityv1.RunAsUserStrategyMustRunAs && user.UID == nil:
		return errors.New("MustRunAs requires a UID")
	case ownRange && user.UIDRangeMin == nil:
		return errors.New("MustRunAsRange requires a UIDRangeMin")
	case ownRange && user.UIDRangeMax == nil:
		return errors.New("MustRunAsRange requires a UIDRangeMax")
	case !slices.Contains(userStrategies(), string(user.Type)):
		return unrecognized("RunAsUser", string(user.Type))
	case !slices.Contains(plainStrategies(), string(c.SELinuxContext.Type)):
		return unrecognized("SELinuxContext", string(c.SELinuxContext.Type))
	case !slices.Contains(plainStrategies(), string(c.FSGroup.Type)):
		return unrecognized("FSGroup", string(c.FSGroup.Type))
	case !slices.Contains(plainStrategies(), string(c.SupplementalGroups.Type)):
		return unrecognized("SupplementalGroups", string(c.SupplementalGroups.Type))
	}
	return nil
}

func userStrategies() []string {
	return []string{"MustRunAs", "MustRunAsNonRoot", "MustRunAsRange", "RunAsAny"}
}

func plainStrategies() []string { return []string{"MustRunAs", "RunAsAny"} }

func unrecognized(what, strategy string) error {
	return fmt.Errorf("Unrecognized %s strategy type %s", what, strategy) //nolint:staticcheck // OpenShift's wording
}

// provider is an SCC with the blanks filled from one namespace.
type provider struct {
	scc      *securityv1.SecurityContextConstraints
	features *features

	uids             securityv1.IDRange // under MustRunAs and MustRunAsRange
	seLinux          corev1.SELinuxOptions
	fsGroups, groups []securityv1.IDRange // empty under RunAsAny
}

// resolve needs an SCC that is resolvable.
func (r *namespaceRanges) resolve(c *securityv1.SecurityContextConstraints, f *features) provider {
	p := provider{scc: c, features: f}
	switch user := &c.RunAsUser; {
	case takesUIDs(c):
		p.uids = securityv1.IDRange{Min: int64(r.uids.Start), Max: int64(r.uids.End)}
	case user.Type == securityv1.RunAsUserStrategyMustRunAsRange:
		p.uids = securityv1.IDRange{Min: *user.UIDRangeMin, Max: *user.UIDRangeMax}
	case user.Type == securityv1.RunAsUserStrategyMustRunAs:
		p.uids = securityv1.IDRange{Min: *user.UID, Max: *user.UID}
	}
	if options := c.SELinuxContext.SELinuxOptions; options != nil {
		p.seLinux = *options
	}
	if takesLevel(c) {
		p.seLinux.Level = r.level
	}
	if takesFSGroup(c) {
		p.fsGroups = []securityv1.IDRange{{Min: r.groups[0].Min, Max: r.groups[0].Min}}
	} else if c.FSGroup.Type == securityv1.FSGroupStrategyMustRunAs {
		p.fsGroups = c.FSGroup.Ranges
	}
	if takesGroups(c) {
		p.groups = r.groups
	} else if c.SupplementalGroups.Type == securityv1.SupplementalGroupsStrategyMustRunAs {
		p.groups = c.SupplementalGroups.Ranges
	}
	return p
}

func (p *provider) fixesSELinux() bool {
	return p.scc.SELinuxContext.Type == securityv1.SELinuxStrategyMustRunAs
}

func (p *provider) forbidsEscalation() bool {
	return p.scc.AllowPrivilegeEscalation != nil && !*p.scc.AllowPrivilegeEscalation
}
