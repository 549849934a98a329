package podsecurity

import (
	"maps"
	"slices"
	"testing"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity/scc"
	"github.com/vestige-k8s/vestige/internal/cluster/controlplane"
	"github.com/vestige-k8s/vestige/internal/testenv"
	"github.com/vestige-k8s/vestige/internal/testenv/planetest"
)

// grantCases maps a service account in shop to the objects that may or may not let it use anyuid there.
func grantCases() map[string]string {
	bind := func(kind, namespace, account, roleKind, role, subject string) string {
		return rbacObject(kind, "name: "+account+", namespace: '"+namespace+"'",
			"roleRef: {apiGroup: rbac.authorization.k8s.io, kind: "+roleKind+", name: '"+role+"'}, subjects: [{"+subject+"}]")
	}
	toAccount := func(account, role string) string {
		return bind("RoleBinding", "shop", account, "ClusterRole", role, "kind: ServiceAccount, name: "+account)
	}
	cases := map[string]string{}
	for account, rule := range map[string]string{
		"wildcards":     "apiGroups: ['*'], resources: ['*'], verbs: ['*']",
		"every-name":    "apiGroups: [security.openshift.io], resources: [securitycontextconstraints], verbs: [use]",
		"other-name":    "apiGroups: ['*'], resources: ['*'], verbs: [use], resourceNames: [nonroot]",
		"starred-name":  "apiGroups: ['*'], resources: ['*'], verbs: [use], resourceNames: ['*']",
		"other-verb":    "apiGroups: ['*'], resources: ['*'], verbs: [get, list]",
		"core-group":    "apiGroups: [''], resources: [securitycontextconstraints], verbs: [use]",
		"a-subresource": "apiGroups: ['*'], resources: ['*/status'], verbs: [use]",
	} {
		cases[account] = rbacObject("Role", "name: "+account+", namespace: shop", "rules: [{"+rule+"}]") +
			bind("RoleBinding", "shop", account, "Role", account, "kind: ServiceAccount, name: "+account)
	}
	aggregating := func(name, labels, selector string) string {
		return rbacObject("ClusterRole", "name: "+name+", labels: {"+labels+"}", useAnyUID+", aggregationRule: {clusterRoleSelectors: ["+selector+"]}")
	}
	maps.Copy(cases, map[string]string{
		"as-user":        bind("ClusterRoleBinding", "", "as-user", "ClusterRole", "cluster-admin", "kind: User, name: 'system:serviceaccount:shop:as-user'"),
		"elsewhere":      bind("RoleBinding", "default", "elsewhere", "ClusterRole", "cluster-admin", "kind: ServiceAccount, name: elsewhere, namespace: shop"),
		"namesake":       bind("ClusterRoleBinding", "", "namesake", "ClusterRole", "cluster-admin", "kind: ServiceAccount, name: namesake, namespace: other"),
		"authenticated":  bind("ClusterRoleBinding", "", "authenticated", "ClusterRole", "cluster-admin", "kind: Group, name: 'system:authenticated'"),
		"built-in-admin": toAccount("built-in-admin", "admin") + rbacObject("ClusterRole", "name: part, labels: {rbac.authorization.k8s.io/aggregate-to-edit: 'true', tier: a}", useAnyUID),
		"built-in-view":  toAccount("built-in-view", "view"),
		"a-controller":   toAccount("a-controller", "system:controller:generic-garbage-collector"),
		"aggregated":     toAccount("aggregated", "outer") + aggregating("outer", "", "{matchLabels: {tier: b}}") + aggregating("inner", "tier: b", "{matchExpressions: [{key: tier, operator: In, values: [a]}]}"),
		"overwritten":    toAccount("overwritten", "replaced") + aggregating("replaced", "", "{matchLabels: {tier: c}}") + rbacObject("ClusterRole", "name: idle, labels: {tier: c}", "rules: [{apiGroups: [''], resources: [pods], verbs: [get]}]"),
	})
	return cases
}

func TestUseIsDecidedAsOnARealServer(t *testing.T) {
	plane := planetest.New(t, controlplane.Options{Controllers: []string{"clusterrole-aggregation"}})
	c, err := client.New(plane.Config, client.Options{})
	if err != nil {
		t.Fatal(err)
	}
	cases, text := grantCases(), shop("")
	for _, objects := range cases {
		text += objects
	}
	for _, doc := range testenv.Docs(t, text) {
		if err := c.Create(t.Context(), &unstructured.Unstructured{Object: doc.Object.DeepCopy()}); err != nil {
			t.Fatal(err)
		}
	}

	e := NewEvaluator(testenv.Set(t, text), Options{})
	disagreements := func() (accounts []string) {
		for _, account := range slices.Sorted(maps.Keys(cases)) {
			subject := scc.ServiceAccount("shop", account)
			review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
				User: subject.Username, Groups: subject.Groups,
				ResourceAttributes: &authorizationv1.ResourceAttributes{
					Namespace: "shop", Verb: "use", Group: "security.openshift.io", Resource: "securitycontextconstraints", Name: "anyuid",
				},
			}}
			if err := c.Create(t.Context(), review); err != nil {
				t.Fatal(err)
			}
			if allowed, err := e.canUse(t.Context(), subject, "shop", "anyuid"); err != nil || allowed != review.Status.Allowed {
				accounts = append(accounts, account)
			}
		}
		return accounts
	}
	// Aggregation and the server's caches take a moment to settle.
	for deadline := time.Now().Add(2 * time.Minute); ; time.Sleep(200 * time.Millisecond) {
		differing := disagreements()
		if len(differing) == 0 {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("the server decides otherwise for %v", differing)
		}
	}
}
