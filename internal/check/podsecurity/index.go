package podsecurity

import (
	"cmp"
	"slices"
	"strconv"
	"sync"

	securityv1 "github.com/openshift/api/security/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity/ocp"
	"github.com/vestige-k8s/vestige/internal/check/podsecurity/rbac"
	"github.com/vestige-k8s/vestige/internal/check/podsecurity/scc"
	"github.com/vestige-k8s/vestige/internal/check/podsecurity/workload"
	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/object"
)

// SCCKind is the kind of an SCC, in the group [securityv1.GroupName].
const SCCKind = "SecurityContextConstraints"

// IsSCC reports whether id is an SCC.
func IsSCC(id object.ID) bool { return id.Is(securityv1.GroupName, SCCKind) }

// IsProject reports whether id is a Project, which is OpenShift's view of the Namespace of that name.
func IsProject(id object.ID) bool { return id.Is("project.openshift.io", "Project") }

// IsRole reports whether id is a Role or ClusterRole, of Kubernetes' API or OpenShift's older one.
func IsRole(id object.ID) bool {
	return (id.Kind == "Role" || id.Kind == "ClusterRole") && isRBACGroup(id.Group)
}

// IsBinding is [IsRole] for a RoleBinding or ClusterRoleBinding.
func IsBinding(id object.ID) bool {
	return (id.Kind == "RoleBinding" || id.Kind == "ClusterRoleBinding") && isRBACGroup(id.Group)
}

func isRBACGroup(group string) bool {
	return group == rbacv1.GroupName || group == "authorization.openshift.io" || group == ""
}

// shipped is what a release brings with it. It is shared and never changed.
type shipped struct {
	sccs     []*securityv1.SecurityContextConstraints
	roles    []*rbacv1.ClusterRole
	bindings []*rbacv1.ClusterRoleBinding
}

var shippedByRelease memo[[2]ocp.Release, *shipped]

func shippedWith(options *Options) *shipped {
	if options.NoDefaults {
		return &shipped{}
	}
	return shippedByRelease.get([2]ocp.Release{options.Release, options.Born}, func() *shipped {
		s := &shipped{sccs: scc.Defaults(options.Release, options.Born)}
		s.roles, s.bindings = rbac.Defaults(options.Release)
		return s
	})
}

type roleKey struct{ namespace, name string }

type member struct {
	id object.ID
	o  object.Object
}

// index is the cluster's security objects over the defaults. It sorts them in one
// pass and decodes each only when asked. It is an [rbac.Source].
type index struct {
	decoder    *object.Decoder
	unreadable *unreadable
	shipped    *shipped

	sccs      []member
	roles     map[roleKey]member
	bindings  map[string][]member
	accounts  map[string][]string
	operators []operatorGrant

	decodedBindings memo[string, []rbac.Binding]
	clusterRoles    func() []*rbacv1.ClusterRole
}

func (e *Evaluator) buildIndex() *index {
	x := &index{
		decoder: e.options.Decoder, unreadable: &e.unreadable, shipped: shippedWith(&e.options),
		roles: map[roleKey]member{}, bindings: map[string][]member{}, accounts: map[string][]string{},
	}
	x.clusterRoles = sync.OnceValue(x.listClusterRoles)
	for id, o := range e.cluster {
		// Manifests sometimes give a cluster-scoped object a namespace, which servers ignore.
		scope := id.Namespace
		if id.Kind == "ClusterRole" || id.Kind == "ClusterRoleBinding" {
			scope = ""
		}
		switch {
		case IsSCC(id):
			x.sccs = append(x.sccs, member{id, o})
		case IsRole(id):
			x.roles[roleKey{scope, id.Name}] = member{id, o}
		case IsBinding(id):
			x.bindings[scope] = append(x.bindings[scope], member{id, o})
		case id.Is("", "ServiceAccount"):
			x.accounts[scope] = append(x.accounts[scope], id.Name)
		case id.Is(workload.CSVGroup, workload.CSVKind):
			x.operators = append(x.operators, operatorGrants(id, o)...)
		}
	}
	return x
}

func (e *Evaluator) buildSCCs() *scc.Set {
	x := e.index()
	var sccs []*securityv1.SecurityContextConstraints
	for _, m := range x.sccs {
		if written := decode[securityv1.SecurityContextConstraints](x, m); written != nil {
			stored := *written // Default replaces fields and writes through none
			scc.Default(&stored)
			sccs = append(sccs, &stored)
		}
	}
	own := len(sccs)
	for _, c := range x.shipped.sccs {
		if !slices.ContainsFunc(sccs[:own], func(o *securityv1.SecurityContextConstraints) bool { return o.Name == c.Name }) {
			sccs = append(sccs, c)
		}
	}
	if e.options.OnlySCCs != nil {
		for i, c := range sccs {
			sccs[i] = new(*c)
			sccs[i].Users, sccs[i].Groups = nil, nil
		}
	}
	return scc.NewSet(sccs, e.options.SCC)
}

// Bindings is part of [rbac.Source].
func (x *index) Bindings(namespace string) []rbac.Binding {
	return x.decodedBindings.get(namespace, func() []rbac.Binding {
		members := x.bindings[namespace]
		bindings := make([]rbac.Binding, 0, len(members))
		for _, m := range members {
			if b := decode[rbacv1.RoleBinding](x, m); b != nil {
				bindings = append(bindings, rbac.Binding{Namespace: namespace, Name: m.id.Name, Role: roleRef(b, m.o), Subjects: b.Subjects})
			}
		}
		for _, b := range x.shipped.bindings {
			if namespace == "" && !slices.ContainsFunc(members, func(m member) bool { return m.id.Name == b.Name }) {
				bindings = append(bindings, rbac.Binding{Name: b.Name, Role: b.RoleRef, Subjects: b.Subjects})
			}
		}
		for _, grant := range x.operators {
			if grant.binding.Namespace == namespace {
				bindings = append(bindings, grant.binding)
			}
		}
		slices.SortFunc(bindings, func(a, b rbac.Binding) int { return cmp.Compare(a.Name, b.Name) })
		return bindings
	})
}

// roleRef fills in the kind, which OpenShift's older API tells by the presence of a namespace.
func roleRef(b *rbacv1.RoleBinding, o object.Object) rbacv1.RoleRef {
	ref := b.RoleRef
	if ref.Kind == "" {
		ref.Kind = "ClusterRole"
		if o.Text("roleRef", "namespace") != "" {
			ref.Kind = "Role"
		}
	}
	return ref
}

// Role is part of [rbac.Source].
func (x *index) Role(namespace, name string) *rbacv1.ClusterRole {
	if m, ok := x.roles[roleKey{namespace, name}]; ok {
		return decode[rbacv1.ClusterRole](x, m)
	}
	for _, grant := range x.operators {
		if grant.binding.Namespace == namespace && grant.binding.Name == name {
			return decode[rbacv1.ClusterRole](x, grant.rules)
		}
	}
	if i := slices.IndexFunc(x.shipped.roles, func(r *rbacv1.ClusterRole) bool { return r.Name == name }); i >= 0 && namespace == "" {
		return x.shipped.roles[i]
	}
	return nil
}

// ClusterRoles is part of [rbac.Source].
func (x *index) ClusterRoles() []*rbacv1.ClusterRole { return x.clusterRoles() }

func (x *index) listClusterRoles() []*rbacv1.ClusterRole {
	var roles []*rbacv1.ClusterRole
	for key, m := range x.roles {
		if key.namespace == "" {
			if role := decode[rbacv1.ClusterRole](x, m); role != nil {
				roles = append(roles, role)
			}
		}
	}
	return roles
}

// operatorGrant is a role and binding that OLM makes from a ClusterServiceVersion.
type operatorGrant struct {
	binding rbac.Binding
	rules   member
}

func operatorGrants(id object.ID, csv object.Object) []operatorGrant {
	if workload.IsCopy(csv) {
		return nil
	}
	var grants []operatorGrant
	add := func(list, namespace, roleKind string) {
		for i, permission := range csv.Items("spec", "install", "spec", list) {
			name := id.Namespace + "/" + id.Name + "/" + list + "/" + strconv.Itoa(i)
			account := rbacv1.Subject{Kind: rbacv1.ServiceAccountKind, Namespace: id.Namespace, Name: permission.Text("serviceAccountName")}
			binding := rbac.Binding{Namespace: namespace, Name: name, Role: rbacv1.RoleRef{Kind: roleKind, Name: name}, Subjects: []rbacv1.Subject{account}}
			grants = append(grants, operatorGrant{binding, member{id, permission}})
		}
	}
	add("permissions", id.Namespace, "Role")
	add("clusterPermissions", "", "ClusterRole")
	return grants
}

// decode returns nil, and remembers why, for an object that no API server would store.
func decode[T any](x *index, m member) *T {
	typed, err := object.Decode[T](x.decoder, m.o)
	if err != nil {
		x.unreadable.add(finding.Unknown{What: "the effect of " + m.id.String(), Why: err.Error()})
	}
	return typed
}

// unreadable collects the objects that were left out because they do not decode.
type unreadable struct {
	mu      sync.Mutex
	objects []finding.Unknown
}

func (u *unreadable) add(unknown finding.Unknown) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if i, found := slices.BinarySearchFunc(u.objects, unknown, func(a, b finding.Unknown) int { return cmp.Compare(a.What, b.What) }); !found {
		u.objects = slices.Insert(u.objects, i, unknown)
	}
}

func (u *unreadable) list() []finding.Unknown {
	u.mu.Lock()
	defer u.mu.Unlock()
	return slices.Clone(u.objects)
}
