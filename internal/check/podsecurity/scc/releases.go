package scc

import "github.com/vestige-k8s/vestige/internal/check/podsecurity/ocp"

const (
	sinceNewScores     ocp.Release = 9
	sinceStandardNames ocp.Release = 8
	sinceV2Names       ocp.Release = 11
)

// features is the behaviour of admission that differs between releases.
type features struct {
	release ocp.Release

	prefixedPaths        bool // group and capability errors name their place; no doubled securityContext
	escalationException  bool // privileged and CAP_SYS_ADMIN containers get no default escalation
	ephemeralVolumes     bool
	listsUnusable        bool // the refusal names unusable SCCs and drops repeats
	tokenVolumes         bool // allowing secret allows the projected token volume
	strictResolution     bool // an SCC that cannot be resolved blocks the pod; before, it was dropped
	ephemeralContainers  bool // they are visited, and subresources are checked
	providerInContainers bool // container errors name the SCC
	nonRootFromUID       bool // a positive UID brings runAsNonRoot
	skipsWindows         bool
	readsSeccompField    bool
	restrictedHint       bool
	seccompHole          bool // a list with a default profile passes any profile
	writesSeccompField   bool
	requiredSCC          bool
	ignoresPodNetworks   bool
	imageVolumes         bool
	userNamespaces       bool
	subjectType          bool
}

// featuresOf is the table of the first release with each behaviour. A change that
// was back-ported counts for the minor release that received it.
func featuresOf(r ocp.Release) features {
	return features{
		release:              r,
		prefixedPaths:        r.AtLeast(6),
		escalationException:  r.AtLeast(6),
		ephemeralVolumes:     r.AtLeast(6),
		listsUnusable:        r.AtLeast(8),
		tokenVolumes:         r.AtLeast(8),
		strictResolution:     r.AtLeast(8),
		ephemeralContainers:  r.AtLeast(10),
		providerInContainers: r.AtLeast(10),
		nonRootFromUID:       r.AtLeast(11),
		skipsWindows:         r.AtLeast(11),
		readsSeccompField:    r.AtLeast(11),
		restrictedHint:       r.AtLeast(11),
		seccompHole:          r == 11,
		writesSeccompField:   r.AtLeast(13),
		requiredSCC:          r.AtLeast(14),
		ignoresPodNetworks:   r.AtLeast(16),
		imageVolumes:         r.AtLeast(18),
		userNamespaces:       r.AtLeast(18),
		subjectType:          r.AtLeast(20),
	}
}

// StandardNames returns, sorted, the SCCs without which the release admits no pod.
func StandardNames(r ocp.Release) []string {
	switch {
	case r.AtLeast(sinceV2Names):
		return []string{
			"anyuid", "hostaccess", "hostmount-anyuid", "hostnetwork", "hostnetwork-v2",
			"nonroot", "nonroot-v2", "privileged", "restricted", "restricted-v2",
		}
	case r.AtLeast(sinceStandardNames):
		return []string{"anyuid", "hostaccess", "hostmount-anyuid", "hostnetwork", "nonroot", "privileged", "restricted"}
	}
	return nil
}

// IsSafeSysctl reports whether the release lets any pod set the sysctl.
func IsSafeSysctl(name string, r ocp.Release) bool {
	switch name {
	case "kernel.shm_rmid_forced", "net.ipv4.ip_local_port_range", "net.ipv4.tcp_syncookies":
		return true
	case "net.ipv4.ping_group_range":
		return r.AtLeast(5)
	case "net.ipv4.ip_unprivileged_port_start":
		return r.AtLeast(9)
	case "net.ipv4.tcp_keepalive_time", "net.ipv4.tcp_fin_timeout", "net.ipv4.tcp_keepalive_intvl", "net.ipv4.tcp_keepalive_probes":
		return r.AtLeast(16)
	case "net.ipv4.ip_local_reserved_ports", "net.ipv4.tcp_rmem", "net.ipv4.tcp_wmem":
		return r.AtLeast(21) // these also need a kernel that every 4.21 node has
	}
	return false
}
