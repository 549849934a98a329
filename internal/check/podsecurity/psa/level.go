package psa

import (
	"fmt"
	"slices"
	"strings"

	securityv1 "github.com/openshift/api/security/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/pod-security-admission/api"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity/ocp"
	"github.com/vestige-k8s/vestige/internal/check/podsecurity/scc"
	"github.com/vestige-k8s/vestige/internal/check/podsecurity/uidrange"
)

// The syncer's list of safe sysctls has stayed as it was in this release.
const syncerSysctls ocp.Release = 9

// Level returns the strictest Pod Security level that admits every pod that the
// SCC admits in the namespace, as the label syncer reckons it.
func Level(c *securityv1.SecurityContextConstraints, namespace *corev1.Namespace) (api.Level, error) {
	volumes, err := volumeLevel(c.Volumes)
	if err != nil {
		return "", fmt.Errorf("SCC %s: %w", c.Name, err)
	}
	user, err := userLevel(&c.RunAsUser, namespace)
	if err != nil {
		return "", fmt.Errorf("SCC %s: %w", c.Name, err)
	}
	return loosestOf(volumes, user, hostLevel(c), capabilityLevel(c), seLinuxLevel(&c.SELinuxContext), seccompLevel(c.SeccompProfiles)), nil
}

// loosestOf returns the level that permits most. It needs at least one.
func loosestOf(levels ...api.Level) api.Level { return slices.MinFunc(levels, api.CompareLevels) }

func hostLevel(c *securityv1.SecurityContextConstraints) api.Level {
	unsafe := func(name string) bool { return !scc.IsSafeSysctl(name, syncerSysctls) }
	switch {
	case c.AllowHostDirVolumePlugin, c.AllowHostIPC, c.AllowHostNetwork, c.AllowHostPID, c.AllowHostPorts,
		c.AllowPrivilegedContainer, slices.ContainsFunc(c.AllowedUnsafeSysctls, unsafe):
		return api.LevelPrivileged
	case c.AllowPrivilegeEscalation == nil || *c.AllowPrivilegeEscalation:
		return api.LevelBaseline
	}
	return api.LevelRestricted
}

func capabilityLevel(c *securityv1.SecurityContextConstraints) api.Level {
	level := api.LevelRestricted
	if !slices.Contains(c.RequiredDropCapabilities, "ALL") {
		level = api.LevelBaseline
	}
	for _, name := range c.AllowedCapabilities {
		switch name {
		case "NET_BIND_SERVICE":
		case "AUDIT_WRITE", "CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "MKNOD", "SETFCAP", "SETGID", "SETPCAP", "SETUID", "SYS_CHROOT":
			level = api.LevelBaseline
		default:
			return api.LevelPrivileged
		}
	}
	return level
}

func volumeLevel(volumes []securityv1.FSType) (api.Level, error) {
	level := api.LevelRestricted
	for _, t := range volumes {
		switch t {
		case securityv1.FSTypeHostPath, securityv1.FSTypeAll:
			return api.LevelPrivileged, nil
		case securityv1.FSTypeConfigMap, securityv1.FSTypeDownwardAPI, securityv1.FSTypeEmptyDir, securityv1.FSProjected,
			securityv1.FSTypeSecret, securityv1.FSTypeCSI, securityv1.FSTypePersistentVolumeClaim,
			securityv1.FSTypeEphemeral, securityv1.FSTypeImage, securityv1.FSTypeNone:
		default:
			if !slices.Contains(scc.VolumeTypes(), t) {
				return "", fmt.Errorf("unknown volume type %q", t)
			}
			level = api.LevelBaseline
		}
	}
	return level, nil
}

func seLinuxLevel(strategy *securityv1.SELinuxContextStrategyOptions) api.Level {
	if strategy.Type != securityv1.SELinuxStrategyMustRunAs {
		return api.LevelPrivileged
	}
	containerTypes := []string{"", "container_t", "container_init_t", "container_kvm_t"}
	if o := strategy.SELinuxOptions; o != nil && (o.User != "" || o.Role != "" || !slices.Contains(containerTypes, o.Type)) {
		return api.LevelPrivileged
	}
	return api.LevelRestricted
}

func seccompLevel(profiles []string) api.Level {
	if len(profiles) == 0 {
		return api.LevelBaseline
	}
	for _, profile := range profiles {
		if !scc.IsDefaultSeccomp(profile) && !strings.HasPrefix(profile, "localhost/") {
			return api.LevelPrivileged
		}
	}
	return api.LevelRestricted
}

func userLevel(strategy *securityv1.RunAsUserStrategyOptions, namespace *corev1.Namespace) (api.Level, error) {
	var root bool
	switch strategy.Type {
	case securityv1.RunAsUserStrategyMustRunAsNonRoot:
	case securityv1.RunAsUserStrategyRunAsAny:
		root = true
	case securityv1.RunAsUserStrategyMustRunAs:
		root = strategy.UID == nil || *strategy.UID == 0
	case securityv1.RunAsUserStrategyMustRunAsRange:
		if strategy.UIDRangeMin != nil && strategy.UIDRangeMax != nil {
			root = *strategy.UIDRangeMin == 0
			break
		}
		block, err := uidrange.ParseBlock(namespace.Annotations[uidrange.UIDRangeAnnotation])
		if err != nil {
			return "", fmt.Errorf("namespace %s has no valid %s: %w", namespace.Name, uidrange.UIDRangeAnnotation, err)
		}
		root = block.Start == 0
	default:
		return "", fmt.Errorf("unknown runAsUser type %q", strategy.Type)
	}
	if root {
		return api.LevelBaseline, nil
	}
	return api.LevelRestricted, nil
}
