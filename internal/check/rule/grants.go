package rule

import (
	"cmp"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity"
	"github.com/vestige-k8s/vestige/internal/core/object"
)

func clusterAdmin() object.ID {
	return object.ID{Group: rbacv1.GroupName, Kind: "ClusterRole", Name: "cluster-admin"}
}

func isBuiltinRole(id object.ID) bool {
	return id.Kind == "ClusterRole" && (strings.HasPrefix(id.Name, "system:") || slices.Contains([]string{"cluster-admin", "admin", "edit", "view"}, id.Name))
}

func roleOf(id object.ID, binding object.Object) object.ID {
	role := object.ID{Group: rbacv1.GroupName, Kind: cmp.Or(binding.Text("roleRef", "kind"), "ClusterRole"), Name: binding.Text("roleRef", "name")}
	if role.Kind == "Role" {
		role.Namespace = id.Namespace
	}
	return role
}

// subjectsOf returns a binding's subjects, with a service account in one form however it is written.
func subjectsOf(id object.ID, binding object.Object) (subjects []object.ID) {
	for _, s := range binding.Items("subjects") {
		subject := object.ID{Kind: s.Text("kind"), Name: s.Text("name")}
		if subject.Kind == "ServiceAccount" {
			subject.Namespace = cmp.Or(s.Text("namespace"), id.Namespace)
		} else if account, ok := strings.CutPrefix(subject.Name, "system:serviceaccount:"); ok && subject.Kind == "User" {
			subject.Kind = "ServiceAccount"
			subject.Namespace, subject.Name, _ = strings.Cut(account, ":")
		}
		subjects = append(subjects, subject)
	}
	return subjects
}

// bindingsBySubject indexes the cluster's bindings.
func (c *Cluster) bindingsBySubject() map[object.ID][]object.ID {
	c.bindingsOnce.Do(func() {
		c.bindings = map[object.ID][]object.ID{}
		for id, o := range c.Objects {
			if podsecurity.IsBinding(id) {
				for _, subject := range subjectsOf(id, o) {
					c.bindings[subject] = append(c.bindings[subject], id)
				}
			}
		}
	})
	return c.bindings
}

// permissions returns what a subject may do in a namespace, or everywhere if that is "", and through which roles.
func (c *Cluster) permissions(subject object.ID, namespace string) (rules []rbacv1.PolicyRule, roles []object.ID) {
	identities := []object.ID{subject}
	if subject.Name != "system:unauthenticated" && subject.Name != "system:anonymous" {
		identities = append(identities, object.ID{Kind: "Group", Name: "system:authenticated"})
	}
	if subject.Kind == "ServiceAccount" {
		identities = append(identities, object.ID{Kind: "Group", Name: "system:serviceaccounts"}, object.ID{Kind: "Group", Name: "system:serviceaccounts:" + subject.Namespace})
	}
	for _, identity := range identities {
		for _, id := range c.bindingsBySubject()[identity] {
			if id.Namespace == "" || id.Namespace == namespace {
				role := roleOf(id, c.Objects[id])
				granted, _, _ := c.rulesOf(role)
				rules, roles = append(rules, granted...), append(roles, role)
			}
		}
	}
	return rules, roles
}

// rulesOf returns a role's rules, and the roles that it aggregates them from.
func (c *Cluster) rulesOf(id object.ID) (rules []rbacv1.PolicyRule, defined bool, parts []object.ID) {
	role := c.Objects[id]
	if role == nil && id == clusterAdmin() {
		all := []string{"*"}
		return []rbacv1.PolicyRule{{Verbs: all, APIGroups: all, Resources: all}, {Verbs: all, NonResourceURLs: all}}, true, nil
	}
	for pending := []object.Object{role}; len(pending) > 0; pending = pending[1:] {
		// A controller overwrites the rules of a role that aggregates.
		if pending[0]["aggregationRule"] == nil {
			rules = append(rules, c.ownRules(pending[0])...)
		}
		for _, selector := range pending[0].Items("aggregationRule", "clusterRoleSelectors") {
			matches := labelSelector(selector)
			for partID, part := range c.Objects {
				if partID.Kind == "ClusterRole" && partID != id && !slices.Contains(parts, partID) && matches(part.TextMap("metadata", "labels")) {
					parts, pending = append(parts, partID), append(pending, part)
				}
			}
		}
	}
	return rules, role != nil, parts
}

// ownRules is empty for a role that does not decode, which no server would have stored.
func (c *Cluster) ownRules(role object.Object) []rbacv1.PolicyRule {
	if role["rules"] == nil {
		return nil
	}
	typed, err := object.Decode[rbacv1.ClusterRole](c.Pods.Decoder, role)
	if err != nil {
		return nil
	}
	return typed.Rules
}
