package rbac

import (
	"strings"

	securityv1 "github.com/openshift/api/security/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity/ocp"
	"github.com/vestige-k8s/vestige/internal/check/podsecurity/scc"
)

const (
	verbUse       = "use"
	sccResource   = "securitycontextconstraints"
	sccRolePrefix = "system:openshift:scc:"

	sinceSCCRoles ocp.Release = 8
	// Until then, the role for hostmount-anyuid named an SCC that does not exist.
	sinceHostmountRole ocp.Release = 15
)

// RoleName returns the name of the ClusterRole that by convention grants one SCC.
func RoleName(sccName string) string { return sccRolePrefix + sccName }

// UseRule returns the rule that grants one SCC.
func UseRule(sccName string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{
		APIGroups: []string{securityv1.GroupName}, Resources: []string{sccResource},
		ResourceNames: []string{sccName}, Verbs: []string{verbUse},
	}
}

// Defaults returns the roles for the default SCCs that a release ships, and the
// bindings that grant the restricted ones to everyone. Each call makes new objects.
func Defaults(release ocp.Release) (roles []*rbacv1.ClusterRole, bindings []*rbacv1.ClusterRoleBinding) {
	if !release.AtLeast(sinceSCCRoles) {
		return nil, nil
	}
	addRole := func(sccName string) {
		roles = append(roles, &rbacv1.ClusterRole{
			TypeMeta:   metav1.TypeMeta{APIVersion: rbacv1.SchemeGroupVersion.String(), Kind: "ClusterRole"},
			ObjectMeta: metav1.ObjectMeta{Name: RoleName(sccName)},
			Rules:      []rbacv1.PolicyRule{UseRule(sccName)},
		})
	}
	addRole("hostmount")
	for _, c := range scc.Defaults(release, 0) {
		if c.Name != "hostmount-anyuid" || release.AtLeast(sinceHostmountRole) {
			addRole(c.Name)
		}
		if c.Name == "restricted-v2" || c.Name == "restricted-v3" {
			bindings = append(bindings, &rbacv1.ClusterRoleBinding{
				TypeMeta:   metav1.TypeMeta{APIVersion: rbacv1.SchemeGroupVersion.String(), Kind: "ClusterRoleBinding"},
				ObjectMeta: metav1.ObjectMeta{Name: RoleName(c.Name)},
				RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: RoleName(c.Name)},
				Subjects:   []rbacv1.Subject{{APIGroup: rbacv1.GroupName, Kind: rbacv1.GroupKind, Name: scc.GroupAuthenticated}},
			})
		}
	}
	return roles, bindings
}

// builtIn returns, as far as SCCs go, a role that every cluster has and so no
// manifest defines. It returns nil for any other.
func builtIn(namespace, name string) *rbacv1.ClusterRole {
	role := &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: name}}
	if namespace != "" {
		if name == "extension-apiserver-authentication-reader" || strings.HasPrefix(name, "system::") {
			return role
		}
		return nil
	}
	switch name {
	case "cluster-admin", "system:master":
		all := []string{"*"}
		role.Rules = []rbacv1.PolicyRule{{APIGroups: all, Resources: all, Verbs: all}}
	case "admin", "edit", "view", "cluster-reader":
		role.AggregationRule = &rbacv1.AggregationRule{ClusterRoleSelectors: aggregatedInto(name)}
	case "basic-user", "cluster-status", "self-access-reviewer", "self-provisioner", "cluster-monitoring-view",
		"registry-admin", "registry-editor", "registry-viewer", "storage-admin",
		"system:auth-delegator", "system:basic-user", "system:discovery", "system:public-info-viewer", "system:monitoring",
		"system:service-account-issuer-discovery", "system:kube-scheduler", "system:volume-scheduler",
		"system:kube-controller-manager", "system:kubelet-api-admin", "system:persistent-volume-provisioner",
		"system:node", "system:node-bootstrapper", "system:node-problem-detector", "system:node-proxier", "system:node-reader",
		"system:deployer", "system:image-builder", "system:image-pruner", "system:image-puller", "system:image-pusher":
	default:
		if !strings.HasPrefix(name, "system:controller:") {
			return nil
		}
	}
	return role
}

// aggregatedInto returns the selectors of a built-in role and of the roles that it includes.
func aggregatedInto(name string) []metav1.LabelSelector {
	own := metav1.LabelSelector{MatchLabels: map[string]string{"rbac.authorization.k8s.io/aggregate-to-" + name: "true"}}
	switch name {
	case "admin":
		return append(aggregatedInto("edit"), own)
	case "edit", "cluster-reader":
		return append(aggregatedInto("view"), own)
	}
	return []metav1.LabelSelector{own}
}
