// Package rbac answers one RBAC question offline: may this subject use that SCC?
package rbac

import (
	"slices"
	"strings"

	securityv1 "github.com/openshift/api/security/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity/scc"
)

// Binding is a RoleBinding, or a ClusterRoleBinding if Namespace is empty.
type Binding struct {
	Namespace, Name string
	Role            rbacv1.RoleRef
	Subjects        []rbacv1.Subject
}

// Source is a cluster's RBAC objects. Nothing that it returns is changed.
type Source interface {
	// Bindings returns a namespace's RoleBindings, or for "" the ClusterRoleBindings.
	Bindings(namespace string) []Binding
	// Role returns a Role in the shape of a ClusterRole, or for the namespace "" a
	// ClusterRole. It returns nil if there is none.
	Role(namespace, name string) *rbacv1.ClusterRole
	// ClusterRoles returns every ClusterRole, for aggregation.
	ClusterRoles() []*rbacv1.ClusterRole
}

// UndefinedRoleError makes an answer unknown: the role may exist on the real cluster, with any rules.
type UndefinedRoleError struct{ Binding Binding }

func (e *UndefinedRoleError) Error() string {
	b := e.Binding
	binding := "ClusterRoleBinding " + b.Name
	if b.Namespace != "" {
		binding = "RoleBinding " + b.Namespace + "/" + b.Name
	}
	return binding + " binds " + b.Role.Kind + " " + b.Role.Name + ", which is not defined"
}

// Grants is the SCCs that RBAC lets one subject use in one namespace.
type Grants struct {
	all       bool
	names     []string
	undefined []Binding
}

// Allows reports whether the SCC is granted. The error is an [UndefinedRoleError].
func (g *Grants) Allows(name string) (bool, error) {
	if g.all || slices.Contains(g.names, name) {
		return true, nil
	}
	for _, b := range g.undefined {
		// A role that is named for one SCC casts no doubt on the others.
		if only, named := strings.CutPrefix(b.Role.Name, sccRolePrefix); !named || only == name {
			return false, &UndefinedRoleError{b}
		}
	}
	return false, nil
}

// GrantsOf collects what the cluster's and the namespace's bindings grant a subject.
func GrantsOf(source Source, subject scc.Subject, namespace string) *Grants {
	return collect(source, subject, namespace, true)
}

// AccountGrantsOf is [GrantsOf] as the Pod Security label syncer sees it: it misses
// a service account that is bound as a User.
func AccountGrantsOf(source Source, account scc.Subject, namespace string) *Grants {
	return collect(source, account, namespace, false)
}

func collect(source Source, subject scc.Subject, namespace string, asUser bool) *Grants {
	// The API server lets this group do anything before it consults RBAC.
	g := &Grants{all: slices.Contains(subject.Groups, "system:masters")}
	scopes := []string{""}
	if namespace != "" {
		scopes = append(scopes, namespace)
	}
	for _, scope := range scopes {
		for _, b := range source.Bindings(scope) {
			if !g.all && binds(&b, &subject, asUser) {
				g.addBinding(source, b)
			}
		}
	}
	return g
}

func binds(b *Binding, subject *scc.Subject, asUser bool) bool {
	account, isAccount := strings.CutPrefix(subject.Username, "system:serviceaccount:")
	namespace, name, _ := strings.Cut(account, ":")
	for i := range b.Subjects {
		var matches bool
		// The System kinds are those of OpenShift's own authorization API.
		switch s := &b.Subjects[i]; s.Kind {
		case rbacv1.UserKind, "SystemUser":
			matches = asUser && s.Name == subject.Username
		case rbacv1.GroupKind, "SystemGroup":
			matches = slices.Contains(subject.Groups, s.Name)
		case rbacv1.ServiceAccountKind:
			matches = isAccount && s.Name == name && (s.Namespace == namespace || s.Namespace == "" && b.Namespace == namespace)
		}
		if matches {
			return true
		}
	}
	return false
}

func (g *Grants) addBinding(source Source, b Binding) {
	namespace := ""
	if b.Role.Kind == "Role" {
		namespace = b.Namespace
		if namespace == "" {
			return // a ClusterRoleBinding cannot refer to a Role
		}
	}
	role := source.Role(namespace, b.Role.Name)
	if role == nil {
		role = builtIn(namespace, b.Role.Name)
	}
	if role == nil {
		g.undefined = append(g.undefined, b)
		return
	}
	g.addRole(source, role, map[string]bool{})
}

func (g *Grants) addRole(source Source, role *rbacv1.ClusterRole, seen map[string]bool) {
	// A controller overwrites the rules that a manifest gives an aggregated role. A role
	// read from a cluster holds the outcome, which counts even if its parts were not read.
	if role.AggregationRule == nil || role.ResourceVersion != "" {
		g.addRules(role.Rules)
	}
	if role.AggregationRule == nil {
		return
	}
	seen[role.Name] = true
	for i := range role.AggregationRule.ClusterRoleSelectors {
		selector, err := metav1.LabelSelectorAsSelector(&role.AggregationRule.ClusterRoleSelectors[i])
		if err != nil {
			continue // the API server refuses such a role, so it selects nothing
		}
		for _, part := range source.ClusterRoles() {
			if !seen[part.Name] && selector.Matches(labels.Set(part.Labels)) {
				g.addRole(source, part, seen)
			}
		}
	}
}

func (g *Grants) addRules(rules []rbacv1.PolicyRule) {
	covers := func(list []string, value string) bool {
		return slices.Contains(list, value) || slices.Contains(list, "*")
	}
	for i := range rules {
		rule := &rules[i]
		if covers(rule.Verbs, verbUse) && covers(rule.APIGroups, securityv1.GroupName) && covers(rule.Resources, sccResource) {
			// Names have no wildcard: only an empty list means all.
			g.all = g.all || len(rule.ResourceNames) == 0
			g.names = append(g.names, rule.ResourceNames...)
		}
	}
}
