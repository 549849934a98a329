package scc

import (
	"slices"
	"strings"

	securityv1 "github.com/openshift/api/security/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity/ocp"
)

// hostPoints is what the kinds of host access add to a score.
type hostPoints struct {
	privileged, ports, network, hostVolume, otherVolume int
}

// Score measures how much an SCC permits. Among SCCs of one priority the lowest is tried first.
func Score(c *securityv1.SecurityContextConstraints, release ocp.Release) int {
	points := hostPoints{1_600_000, 800_000, 400_000, 200_000, 100_000}
	if !release.AtLeast(sinceNewScores) {
		points = hostPoints{1_000_000, 400_000, 200_000, 100_000, 50_000}
	}
	score := strategyPoints(string(c.RunAsUser.Type)) + strategyPoints(string(c.SELinuxContext.Type)) + capabilityPoints(c)
	if c.AllowPrivilegedContainer {
		score += points.privileged
	}
	if c.AllowHostPorts {
		score += points.ports
	}
	if c.AllowHostNetwork {
		score += points.network
	}
	switch {
	case allowsVolume(c, securityv1.FSTypeHostPath):
		score += points.hostVolume
	case slices.ContainsFunc(c.Volumes, isNonTrivialVolume):
		score += points.otherVolume
	}
	return score
}

func isNonTrivialVolume(t securityv1.FSType) bool {
	switch t {
	case securityv1.FSTypeSecret, securityv1.FSTypeConfigMap, securityv1.FSTypeEmptyDir,
		securityv1.FSTypeDownwardAPI, securityv1.FSProjected, securityv1.FSTypeNone:
		return false
	}
	return true
}

func strategyPoints(strategy string) int {
	switch securityv1.RunAsUserStrategyType(strategy) {
	case securityv1.RunAsUserStrategyRunAsAny:
		return 40_000
	case securityv1.RunAsUserStrategyMustRunAsNonRoot:
		return 30_000
	case securityv1.RunAsUserStrategyMustRunAsRange:
		return 20_000
	case securityv1.RunAsUserStrategyMustRunAs:
		return 10_000
	}
	return 0
}

func capabilityPoints(c *securityv1.SecurityContextConstraints) int {
	// Only the score matches ALL without regard to case.
	isAll := func(name corev1.Capability) bool { return strings.EqualFold(string(name), "ALL") }
	points := 5000 + 300*len(c.DefaultAddCapabilities)
	if slices.Contains(c.AllowedCapabilities, securityv1.AllowAllCapabilities) || slices.ContainsFunc(c.AllowedCapabilities, isAll) {
		points += 4000
	} else {
		points += 10 * len(c.AllowedCapabilities)
	}
	if slices.ContainsFunc(c.RequiredDropCapabilities, isAll) {
		points -= 3000
	} else {
		points -= 50 * len(c.RequiredDropCapabilities)
	}
	return min(max(points, 0), 9999)
}
