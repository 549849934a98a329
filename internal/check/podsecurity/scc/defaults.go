package scc

import (
	"slices"

	securityv1 "github.com/openshift/api/security/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity/ocp"
)

// GroupAuthenticated holds every requester that has logged in, controllers included.
const GroupAuthenticated = "system:authenticated"

const (
	// From this release on, an upgrade leaves the create-only SCCs as they are.
	sinceCreateOnly ocp.Release = 4
	// From this release on, a controller adds volume types to SCCs that an upgrade leaves alone.
	sinceVolumesReconciled ocp.Release = 13

	sinceEphemeralAllowed ocp.Release = 12
	sinceCSIAllowed       ocp.Release = 13
	sinceImageAllowed     ocp.Release = 20
)

type constraints = securityv1.SecurityContextConstraints

// shipped is one default SCC, told as its differences from restricted.
type shipped struct {
	name       string
	since      ocp.Release
	createOnly bool
	traits     []func(*constraints)
}

func shippedSCCs() []shipped {
	with := func(traits ...func(*constraints)) []func(*constraints) { return traits }
	return []shipped{
		{"anyuid", 1, true, with(anyUser, preferredByAdmins)},
		{"hostaccess", 1, true, with(hostDir, hostNetwork, hostProcesses)},
		{"hostmount-anyuid", 1, true, with(anyUser, hostDir, nfs, forRecycler)},
		{"hostmount-anyuid-v2", 17, true, with(anyUser, hostDir, nfs, anySELinux)},
		{"hostnetwork", 1, true, with(hostNetwork, ownGroups)},
		{"hostnetwork-v2", 11, false, with(hostNetwork, ownGroups, hardened)},
		{"nested-container", 20, false, with(userNamespace(0), nestedEngine)},
		{"nonroot", 1, true, with(nonRoot)},
		{"nonroot-v2", 11, false, with(nonRoot, hardened)},
		{"privileged", 1, true, with(anyUser, anySELinux, hostDir, hostNetwork, hostProcesses, privileged)},
		{"restricted", 1, true, nil},
		{"restricted-v2", 11, false, with(hardened)},
		{"restricted-v3", 20, false, with(hardened, userNamespace(1000))},
	}
}

// Defaults returns, sorted by name, the SCCs of a cluster that was installed at born and
// has been upgraded to release. A zero born means a fresh install. Each call makes new objects.
func Defaults(release, born ocp.Release) []*securityv1.SecurityContextConstraints {
	release = release.OrDefault()
	if born == 0 || born > release {
		born = release
	}
	var sccs []*constraints
	for _, s := range shippedSCCs() {
		if release < s.since {
			continue
		}
		written := release
		if s.createOnly {
			written = min(release, max(born, s.since, sinceCreateOnly))
		}
		c := restrictedAs(s.name)
		if written >= sinceEphemeralAllowed || release >= sinceVolumesReconciled {
			c.Volumes = append(c.Volumes, securityv1.FSTypeEphemeral)
		}
		if release >= sinceCSIAllowed {
			c.Volumes = append(c.Volumes, securityv1.FSTypeCSI)
		}
		if written >= sinceImageAllowed {
			c.Volumes = append(c.Volumes, securityv1.FSTypeImage)
		}
		if s.name == "restricted" && written < sinceV2Names {
			c.Groups = []string{GroupAuthenticated}
		}
		for _, trait := range s.traits {
			trait(c)
		}
		Default(c)
		sccs = append(sccs, c)
	}
	return sccs
}

// IsDefault reports whether some release of OpenShift ships an SCC of that name.
func IsDefault(name string) bool {
	return slices.ContainsFunc(shippedSCCs(), func(s shipped) bool { return s.name == name })
}

func restrictedAs(name string) *constraints {
	return &constraints{
		TypeMeta:                 metav1.TypeMeta{APIVersion: securityv1.GroupName + "/v1", Kind: "SecurityContextConstraints"},
		ObjectMeta:               metav1.ObjectMeta{Name: name},
		RunAsUser:                securityv1.RunAsUserStrategyOptions{Type: securityv1.RunAsUserStrategyMustRunAsRange},
		SELinuxContext:           securityv1.SELinuxContextStrategyOptions{Type: securityv1.SELinuxStrategyMustRunAs},
		FSGroup:                  securityv1.FSGroupStrategyOptions{Type: securityv1.FSGroupStrategyMustRunAs},
		RequiredDropCapabilities: []corev1.Capability{"KILL", "MKNOD", "SETUID", "SETGID"},
		Users:                    []string{},
		Groups:                   []string{},
		Volumes: []securityv1.FSType{
			securityv1.FSTypeConfigMap, securityv1.FSTypeDownwardAPI, securityv1.FSTypeEmptyDir,
			securityv1.FSTypePersistentVolumeClaim, securityv1.FSProjected, securityv1.FSTypeSecret,
		},
	}
}

func anyUser(c *constraints) {
	c.RunAsUser.Type = securityv1.RunAsUserStrategyRunAsAny
	c.FSGroup.Type = securityv1.FSGroupStrategyRunAsAny
	c.RequiredDropCapabilities = []corev1.Capability{"MKNOD"}
}

func nonRoot(c *constraints) {
	c.RunAsUser.Type = securityv1.RunAsUserStrategyMustRunAsNonRoot
	c.FSGroup.Type = securityv1.FSGroupStrategyRunAsAny
}

func hardened(c *constraints) {
	c.AllowPrivilegeEscalation = new(false)
	c.AllowedCapabilities = []corev1.Capability{"NET_BIND_SERVICE"}
	c.RequiredDropCapabilities = []corev1.Capability{"ALL"}
	c.SeccompProfiles = []string{seccompRuntimeDefault}
}

func userNamespace(firstID int64) func(*constraints) {
	const lastID int64 = 65534
	return func(c *constraints) {
		ownGroups(c)
		c.UserNamespaceLevel = securityv1.NamespaceLevelRequirePod
		c.RunAsUser.UIDRangeMin, c.RunAsUser.UIDRangeMax = new(firstID), new(lastID)
		c.FSGroup.Ranges = []securityv1.IDRange{{Min: firstID, Max: lastID}}
		c.SupplementalGroups.Ranges = []securityv1.IDRange{{Min: firstID, Max: lastID}}
	}
}

func nestedEngine(c *constraints) {
	c.AllowedCapabilities = []corev1.Capability{"SETUID", "SETGID"}
	c.RequiredDropCapabilities = nil
	c.SeccompProfiles = []string{"*"}
	c.SELinuxContext.SELinuxOptions = &corev1.SELinuxOptions{Type: "container_engine_t"}
}

func privileged(c *constraints) {
	c.AllowPrivilegedContainer = true
	c.AllowedCapabilities = []corev1.Capability{securityv1.AllowAllCapabilities}
	c.RequiredDropCapabilities = nil
	c.SeccompProfiles = []string{"*"}
	c.AllowedUnsafeSysctls = []string{"*"}
	c.Volumes = []securityv1.FSType{securityv1.FSTypeAll}
	c.Users = []string{"system:admin", "system:serviceaccount:openshift-infra:build-controller"}
	c.Groups = []string{"system:cluster-admins", "system:nodes", "system:masters"}
}

func preferredByAdmins(c *constraints) {
	c.Priority = new(int32(10))
	c.Groups = []string{"system:cluster-admins"}
}

func forRecycler(c *constraints) {
	c.Users = []string{"system:serviceaccount:openshift-infra:pv-recycler-controller"}
}

func ownGroups(c *constraints) {
	c.SupplementalGroups.Type = securityv1.SupplementalGroupsStrategyMustRunAs
}

func anySELinux(c *constraints)    { c.SELinuxContext.Type = securityv1.SELinuxStrategyRunAsAny }
func hostDir(c *constraints)       { c.AllowHostDirVolumePlugin = true }
func hostNetwork(c *constraints)   { c.AllowHostNetwork, c.AllowHostPorts = true, true }
func hostProcesses(c *constraints) { c.AllowHostPID, c.AllowHostIPC = true, true }
func nfs(c *constraints)           { c.Volumes = append(c.Volumes, securityv1.FSTypeNFS) }
