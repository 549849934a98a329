// Package access decides what a subject may do on a live cluster: from watched RBAC objects, or by
// asking the API server.
package access

import (
	"cmp"
	"context"
	"slices"
	"sync"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity/rbac"
	"github.com/vestige-k8s/vestige/internal/check/podsecurity/scc"
)

// RBAC decides the use of SCCs with no call to the API server. It is the event handler for the
// informers of all Kinds. Bindings are indexed by subject, so an answer costs the same however
// many other subjects the cluster has.
type RBAC struct {
	mu       sync.RWMutex
	roles    map[client.ObjectKey][]rbacv1.PolicyRule
	bindings map[principal][]rbac.Binding
}

// principal is a user or group as the bindings of one namespace, or of the cluster, name it.
type principal struct {
	scope, name string
	group       bool
}

// NewRBAC returns an authorizer that has seen no grant yet.
func NewRBAC() *RBAC {
	return &RBAC{roles: map[client.ObjectKey][]rbacv1.PolicyRule{}, bindings: map[principal][]rbac.Binding{}}
}

// Kinds returns the kinds that RBAC must be shown.
func Kinds() []client.Object {
	return []client.Object{&rbacv1.ClusterRole{}, &rbacv1.Role{}, &rbacv1.ClusterRoleBinding{}, &rbacv1.RoleBinding{}}
}

// Watched returns the cache settings that keep only what RBAC reads.
func Watched() map[client.Object]cache.ByObject {
	watched := map[client.Object]cache.ByObject{}
	for _, kind := range Kinds() {
		watched[kind] = cache.ByObject{Transform: trim}
	}
	return watched
}

func trim(obj any) (any, error) {
	unrelated := func(rule rbacv1.PolicyRule) bool {
		return !slices.Contains(rule.Verbs, verbUse) && !slices.Contains(rule.Verbs, rbacv1.VerbAll)
	}
	switch role := obj.(type) {
	case *rbacv1.ClusterRole:
		role.Rules = slices.Clone(slices.DeleteFunc(role.Rules, unrelated))
	case *rbacv1.Role:
		role.Rules = slices.Clone(slices.DeleteFunc(role.Rules, unrelated))
	}
	if meta, ok := obj.(metav1.Object); ok {
		meta.SetManagedFields(nil)
		meta.SetAnnotations(nil)
		meta.SetLabels(nil)
		meta.SetOwnerReferences(nil)
	}
	return obj, nil
}

// CanUse reports whether a binding grants the subject an SCC in a namespace.
func (r *RBAC) CanUse(_ context.Context, subject scc.Subject, namespace, name string) (bool, error) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return rbac.GrantsOf(subjectView{r, &subject}, subject, namespace).Allows(name)
}

// OnAdd records a role or binding.
func (r *RBAC) OnAdd(obj any, _ bool) { r.OnUpdate(nil, obj) }

// OnDelete forgets a role or binding.
func (r *RBAC) OnDelete(obj any) {
	if missed, ok := obj.(toolscache.DeletedFinalStateUnknown); ok {
		obj = missed.Obj
	}
	r.OnUpdate(obj, nil)
}

// OnUpdate replaces a role or binding in one step.
func (r *RBAC) OnUpdate(old, obj any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if key, _, ok := asRole(old); ok {
		delete(r.roles, key)
	}
	if key, rules, ok := asRole(obj); ok && len(rules) > 0 {
		r.roles[key] = rules
	}
	gone := asBinding(old)
	for _, p := range principals(gone) {
		r.bindings[p] = slices.DeleteFunc(r.bindings[p], func(b rbac.Binding) bool { return b.Name == gone.Name })
		if len(r.bindings[p]) == 0 {
			delete(r.bindings, p)
		}
	}
	added := asBinding(obj)
	for _, p := range principals(added) {
		r.bindings[p] = append(r.bindings[p], added)
	}
}

// asRole returns the rules as stored, which for an aggregated role are its controller's outcome.
func asRole(obj any) (key client.ObjectKey, rules []rbacv1.PolicyRule, ok bool) {
	switch role := obj.(type) {
	case *rbacv1.ClusterRole:
		return client.ObjectKeyFromObject(role), role.Rules, true
	case *rbacv1.Role:
		return client.ObjectKeyFromObject(role), role.Rules, true
	}
	return key, nil, false
}

// asBinding returns a binding of nobody for anything that is not one.
func asBinding(obj any) rbac.Binding {
	switch b := obj.(type) {
	case *rbacv1.ClusterRoleBinding:
		return rbac.Binding{Name: b.Name, Role: b.RoleRef, Subjects: b.Subjects}
	case *rbacv1.RoleBinding:
		return rbac.Binding{Namespace: b.Namespace, Name: b.Name, Role: b.RoleRef, Subjects: b.Subjects}
	}
	return rbac.Binding{}
}

func principals(b rbac.Binding) []principal {
	all := make([]principal, len(b.Subjects))
	for i, s := range b.Subjects {
		all[i] = principal{scope: b.Namespace, name: s.Name, group: s.Kind == rbacv1.GroupKind}
		if s.Kind == rbacv1.ServiceAccountKind {
			all[i].name = scc.ServiceAccount(cmp.Or(s.Namespace, b.Namespace), s.Name).Username
		}
	}
	return all
}

// subjectView is the part of the cluster's RBAC that can matter to one subject.
type subjectView struct {
	index   *RBAC
	subject *scc.Subject
}

// Bindings leaves out those whose role is not kept, which is most: it is absent or says nothing of SCCs.
func (v subjectView) Bindings(scope string) []rbac.Binding {
	var granting []rbac.Binding
	add := func(p principal) {
		for _, b := range v.index.bindings[p] {
			role := client.ObjectKey{Name: b.Role.Name}
			if b.Role.Kind == "Role" {
				role.Namespace = scope
			}
			if v.index.roles[role] != nil {
				granting = append(granting, b)
			}
		}
	}
	add(principal{scope: scope, name: v.subject.Username})
	for _, group := range v.subject.Groups {
		add(principal{scope: scope, name: group, group: true})
	}
	return granting
}

func (v subjectView) Role(namespace, name string) *rbacv1.ClusterRole {
	return &rbacv1.ClusterRole{Rules: v.index.roles[client.ObjectKey{Namespace: namespace, Name: name}]}
}

func (subjectView) ClusterRoles() []*rbacv1.ClusterRole { return nil }
