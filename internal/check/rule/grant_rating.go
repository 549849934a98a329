package rule

import (
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/object"
)

// rateRules rates a grant by the worst that it allows.
func rateRules(rules []rbacv1.PolicyRule, wholeCluster bool) finding.Severity {
	switch {
	case wholeCluster && slices.ContainsFunc(rules, allowsEverything):
		return finding.Critical
	case slices.ContainsFunc(rules, leadsToMore):
		return finding.High
	}
	return finding.Medium
}

// rateRole rates a role that no manifest defines, by its name.
func rateRole(id object.ID) finding.Severity {
	reads := []string{"view", "cluster-reader", "cluster-monitoring-view", "system:auth-delegator", "extension-apiserver-authentication-reader", "system:image-puller"}
	if slices.Contains(reads, id.Name) {
		return finding.Medium
	}
	return finding.High
}

func allowsEverything(r rbacv1.PolicyRule) bool {
	return slices.Contains(r.Verbs, "*") && slices.Contains(r.APIGroups, "*") && slices.Contains(r.Resources, "*") && len(r.ResourceNames) == 0
}

// leadsToMore reports whether a rule lets its holder gain other permissions: through credentials, pods, RBAC or admission.
func leadsToMore(r rbacv1.PolicyRule) bool {
	const write = "create update patch"
	for _, way := range [...]struct{ group, resources, verbs string }{
		{"", "secrets", "get list watch " + write},
		{"", "nodes/proxy pods/exec pods/attach pods/portforward", "get create"},
		{"", "pods pods/ephemeralcontainers replicationcontrollers serviceaccounts/token persistentvolumes nodes", write},
		{"", "namespaces", "update patch"},
		{"", "users groups serviceaccounts", "impersonate"},
		{"apps", "deployments daemonsets statefulsets replicasets", write},
		{"apps.openshift.io", "deploymentconfigs", write},
		{"batch", "jobs cronjobs", write},
		{rbacv1.GroupName, "roles clusterroles rolebindings clusterrolebindings", "bind escalate " + write},
		{"admissionregistration.k8s.io", "mutatingwebhookconfigurations validatingwebhookconfigurations", "delete " + write},
		{"certificates.k8s.io", "certificatesigningrequests/approval", write},
		{"security.openshift.io", "securitycontextconstraints", "use " + write},
		{"policy", "podsecuritypolicies", "use " + write},
	} {
		if grantsAny(r.APIGroups, way.group) && grantsAny(r.Resources, strings.Fields(way.resources)...) && grantsAny(r.Verbs, strings.Fields(way.verbs)...) {
			return true
		}
	}
	return false
}

func grantsAny(granted []string, anyOf ...string) bool {
	return slices.ContainsFunc(granted, func(name string) bool { return name == "*" || slices.Contains(anyOf, name) })
}
