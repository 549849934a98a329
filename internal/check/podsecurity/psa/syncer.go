package psa

import (
	"maps"
	"strings"

	securityv1 "github.com/openshift/api/security/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/pod-security-admission/api"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity/uidrange"
)

// SyncLabel switches the label syncer on ("true") or off ("false") for a namespace.
const SyncLabel = "security.openshift.io/scc.podSecurityLabelSync"

// IsPlatformNamespace reports whether the namespace is one of OpenShift's own, which the syncer never labels.
func IsPlatformNamespace(name string) bool {
	switch name {
	case "default", "kube-node-lease", "kube-public", "kube-system", "openshift":
		return true
	}
	component, ok := strings.CutPrefix(name, "openshift-")
	if !ok {
		return false
	}
	switch strings.TrimSuffix(component, "-operator") {
	case "apiserver", "authentication", "cloud-controller-manager", "config", "console", "controller-manager", "dns", "etcd",
		"ingress", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kube-storage-version-migrator", "service-ca":
		return true
	}
	switch component {
	case "cloud-credential-operator", "cloud-network-config-controller", "cluster-csi-drivers", "cluster-machine-approver",
		"cluster-node-tuning-operator", "cluster-samples-operator", "cluster-storage-operator", "cluster-version",
		"config-managed", "console-user-settings", "host-network", "image-registry", "infra", "ingress-canary", "insights",
		"kni-infra", "machine-api", "machine-config-operator", "marketplace", "monitoring", "multus", "network-diagnostics",
		"network-operator", "node", "nutanix-infra", "oauth-apiserver", "openstack-infra", "operator-lifecycle-manager",
		"ovirt-infra", "sdn", "user-workload-monitoring", "vsphere-infra":
		return true
	}
	return false
}

// Syncs reports whether the label syncer looks after the namespace.
func (c Config) Syncs(namespace *corev1.Namespace) bool {
	switch {
	case !c.Release.AtLeast(sinceSyncer), IsPlatformNamespace(namespace.Name),
		namespace.DeletionTimestamp != nil, namespace.Annotations[uidrange.UIDRangeAnnotation] == "":
		return false
	case namespace.Labels[SyncLabel] == "true":
		return true
	}
	return namespace.Labels[SyncLabel] != "false" && !strings.HasPrefix(namespace.Name, "openshift-")
}

// SyncedLevel returns the loosest [Level] of the SCCs that a namespace's service accounts
// may use. It returns "", and the syncer writes nothing, if there is none or one has no level.
func SyncedLevel(usable []*securityv1.SecurityContextConstraints, namespace *corev1.Namespace) api.Level {
	if len(usable) == 0 {
		return ""
	}
	loosest := api.LevelRestricted
	for _, c := range usable {
		level, err := Level(c, namespace)
		if err != nil {
			return ""
		}
		loosest = loosestOf(loosest, level)
	}
	return loosest
}

// Labels returns a namespace's labels once OpenShift's controllers have had their turn.
// The level is the syncer's, or "". Labels that are already there count as another manager's.
func (c Config) Labels(namespace *corev1.Namespace, synced api.Level) map[string]string {
	forced := c.Release.AtLeast(sinceOwnership) &&
		(namespace.Name == "default" || namespace.Name == "kube-system" || namespace.Name == "kube-public")
	if !forced && synced == "" {
		return namespace.Labels
	}
	labels := map[string]string{}
	maps.Copy(labels, namespace.Labels)
	if forced {
		for _, key := range [...]string{api.EnforceLevelLabel, api.WarnLevelLabel, api.AuditLevelLabel} {
			labels[key] = string(api.LevelPrivileged)
		}
		return labels
	}

	version := "v1.24"
	if c.Release.AtLeast(sinceLatestVersion) {
		version = api.VersionLatest
	}
	written := map[string]string{
		api.WarnLevelLabel: string(synced), api.WarnVersionLabel: version,
		api.AuditLevelLabel: string(synced), api.AuditVersionLabel: version,
	}
	if c.Enforces() {
		written[api.EnforceLevelLabel], written[api.EnforceVersionLabel] = string(synced), version
	}
	overwrites := !c.Release.AtLeast(sinceOwnership) || labels[SyncLabel] == "true"
	for key, value := range written {
		if _, owned := labels[key]; overwrites || !owned {
			labels[key] = value
		}
	}
	return labels
}
