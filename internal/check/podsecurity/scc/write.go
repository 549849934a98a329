package scc

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	securityv1 "github.com/openshift/api/security/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// maxSysctlLength is Kubernetes' limit on a sysctl's name.
const maxSysctlLength = 253

// Default gives an SCC, in place, the values that OpenShift gives it when it is written.
func Default(c *securityv1.SecurityContextConstraints) {
	c.FSGroup.Type = cmp.Or(c.FSGroup.Type, securityv1.FSGroupStrategyRunAsAny)
	c.SupplementalGroups.Type = cmp.Or(c.SupplementalGroups.Type, securityv1.SupplementalGroupsStrategyRunAsAny)
	c.UserNamespaceLevel = cmp.Or(c.UserNamespaceLevel, securityv1.NamespaceLevelAllowHost)
	if c.AllowPrivilegeEscalation == nil {
		c.AllowPrivilegeEscalation = new(true)
	}
	c.Volumes = defaultVolumes(c.Volumes, c.AllowHostDirVolumePlugin)
}

// defaultVolumes makes the list agree with allowHostDirVolumePlugin, which admission never reads.
func defaultVolumes(given []securityv1.FSType, hostDir bool) []securityv1.FSType {
	volumes := slices.Clone(given)
	if given == nil {
		volumes = []securityv1.FSType{securityv1.FSTypeAll}
	}
	all := slices.Contains(volumes, securityv1.FSTypeAll)
	if hostDir {
		if !all {
			volumes = append(volumes, securityv1.FSTypeHostPath)
		}
		return sortedSet(volumes)
	}
	if all {
		volumes = append(volumes, VolumeTypes()...)
	}
	volumes = slices.DeleteFunc(volumes, func(t securityv1.FSType) bool { return t == securityv1.FSTypeAll || t == securityv1.FSTypeHostPath })
	if len(volumes) == 0 {
		return []securityv1.FSType{securityv1.FSTypeNone}
	}
	return sortedSet(volumes)
}

// Validate returns the reasons for which OpenShift refuses to store an SCC, after [Default].
// The reasons are OpenShift's; their wording is not.
func Validate(c *securityv1.SecurityContextConstraints) field.ErrorList {
	errs := slices.Concat(validateStrategies(c), validateCapabilities(c), validateVolumes(c), validateSysctls(c))
	if priority(c) < 0 {
		errs = append(errs, field.Invalid(field.NewPath("priority"), *c.Priority, "must not be negative"))
	}
	if valueOf(c.DefaultAllowPrivilegeEscalation) && c.AllowPrivilegeEscalation != nil && !*c.AllowPrivilegeEscalation {
		errs = append(errs, field.Invalid(field.NewPath("defaultAllowPrivilegeEscalation"), true, "must not be true when allowPrivilegeEscalation is false"))
	}
	return errs
}

func validateStrategies(c *securityv1.SecurityContextConstraints) field.ErrorList {
	var errs field.ErrorList
	oneOf := func(path *field.Path, value string, known []string) {
		if !slices.Contains(known, value) {
			errs = append(errs, field.NotSupported(path, value, known))
		}
	}
	notNegative := func(path *field.Path, id *int64) {
		if valueOf(id) < 0 {
			errs = append(errs, field.Invalid(path, *id, "must not be negative"))
		}
	}
	groups := func(name, strategy string, ranges []securityv1.IDRange) {
		oneOf(field.NewPath(name, "type"), strategy, plainStrategies())
		for i, r := range ranges {
			path := field.NewPath(name, "ranges").Index(i)
			notNegative(path.Child("min"), &r.Min)
			notNegative(path.Child("max"), &r.Max)
			if r.Min > r.Max {
				errs = append(errs, field.Invalid(path.Child("min"), r.Min, "must not be above max"))
			}
		}
	}
	user := field.NewPath("runAsUser")
	oneOf(user.Child("type"), string(c.RunAsUser.Type), userStrategies())
	notNegative(user.Child("uid"), c.RunAsUser.UID)
	notNegative(user.Child("uidRangeMin"), c.RunAsUser.UIDRangeMin)
	notNegative(user.Child("uidRangeMax"), c.RunAsUser.UIDRangeMax)
	oneOf(field.NewPath("seLinuxContext", "type"), string(c.SELinuxContext.Type), plainStrategies())
	groups("fsGroup", string(c.FSGroup.Type), c.FSGroup.Ranges)
	groups("supplementalGroups", string(c.SupplementalGroups.Type), c.SupplementalGroups.Ranges)
	oneOf(field.NewPath("userNamespaceLevel"), string(c.UserNamespaceLevel),
		[]string{string(securityv1.NamespaceLevelAllowHost), string(securityv1.NamespaceLevelRequirePod)})
	return errs
}

func validateCapabilities(c *securityv1.SecurityContextConstraints) field.ErrorList {
	var errs field.ErrorList
	notDropped := func(name string, list []corev1.Capability) {
		for i, capability := range list {
			if slices.Contains(c.RequiredDropCapabilities, capability) {
				errs = append(errs, field.Invalid(field.NewPath(name).Index(i), capability, "must not also be in requiredDropCapabilities"))
			}
		}
	}
	notDropped("defaultAddCapabilities", c.DefaultAddCapabilities)
	notDropped("allowedCapabilities", c.AllowedCapabilities)
	if slices.Contains(c.AllowedCapabilities, securityv1.AllowAllCapabilities) && len(c.RequiredDropCapabilities) > 0 {
		errs = append(errs, field.Forbidden(field.NewPath("requiredDropCapabilities"), `must be empty when allowedCapabilities holds "*"`))
	}
	return errs
}

func validateVolumes(c *securityv1.SecurityContextConstraints) field.ErrorList {
	var errs field.ErrorList
	if len(c.Volumes) > 1 && slices.Contains(c.Volumes, securityv1.FSTypeNone) {
		errs = append(errs, field.Forbidden(field.NewPath("volumes"), `"none" must stand alone`))
	}
	if len(c.AllowedFlexVolumes) > 0 && !allowsVolume(c, securityv1.FSTypeFlexVolume) {
		errs = append(errs, field.Forbidden(field.NewPath("allowedFlexVolumes"), `needs "flexVolume" in volumes`))
	}
	for i, flex := range c.AllowedFlexVolumes {
		if flex.Driver == "" {
			errs = append(errs, field.Required(field.NewPath("allowedFlexVolumes").Index(i).Child("driver"), ""))
		}
	}
	return errs
}

func validateSysctls(c *securityv1.SecurityContextConstraints) field.ErrorList {
	errs := append(
		validateSysctlPatterns("allowedUnsafeSysctls", c.AllowedUnsafeSysctls),
		validateSysctlPatterns("forbiddenSysctls", c.ForbiddenSysctls)...)
	for i, allowed := range c.AllowedUnsafeSysctls {
		for _, forbidden := range c.ForbiddenSysctls {
			if matchesSysctl(allowed, strings.TrimSuffix(forbidden, "*")) || matchesSysctl(forbidden, strings.TrimSuffix(allowed, "*")) {
				errs = append(errs, field.Invalid(field.NewPath("allowedUnsafeSysctls").Index(i), allowed, fmt.Sprintf("overlaps %q in forbiddenSysctls", forbidden)))
			}
		}
	}
	return errs
}

func validateSysctlPatterns(name string, patterns []string) field.ErrorList {
	var errs field.ErrorList
	for i, pattern := range patterns {
		path := field.NewPath(name).Index(i)
		if !isSysctlPattern(pattern) {
			errs = append(errs, field.Invalid(path, pattern, `must be a sysctl name, or the start of one followed by "*"`))
		}
		if pattern == "*" && len(patterns) > 1 {
			errs = append(errs, field.Forbidden(path, `"*" must stand alone`))
		}
	}
	return errs
}

func isSysctlPattern(pattern string) bool {
	if len(pattern) > maxSysctlLength {
		return false
	}
	// A final star stands for at least one more letter.
	if prefix, ok := strings.CutSuffix(pattern, "*"); ok {
		pattern = prefix + "a"
	}
	const letters = "abcdefghijklmnopqrstuvwxyz0123456789"
	for segment := range strings.SplitSeq(strings.ReplaceAll(pattern, "/", "."), ".") {
		if segment == "" || strings.Trim(segment, "-_") != segment || strings.Trim(segment, letters+"-_") != "" {
			return false
		}
	}
	return true
}
