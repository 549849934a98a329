package podsecurity

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity/kubelet"
	"github.com/vestige-k8s/vestige/internal/check/podsecurity/scc"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/testenv"
)

// deployment runs as the service account shop/app. The arguments are YAML fields of the pod and its container.
func deployment(t testing.TB, pod, container string) object.Object {
	return testenv.Object(t, fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, namespace: shop},
 spec: {template: {spec: {serviceAccountName: app, containers: [{name: web, image: web, %s}], %s}}}}`, container, pod))
}

func shop(labels string) string {
	return "---\n{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {" + labels + "}}}\n"
}

func rbacObject(kind, metadata, body string) string {
	return "---\n{apiVersion: rbac.authorization.k8s.io/v1, kind: " + kind + ", metadata: {" + metadata + "}, " + body + "}\n"
}

func bindApp(roleKind, role string) string {
	return rbacObject("RoleBinding", "name: b, namespace: shop", "roleRef: {kind: "+roleKind+", name: '"+role+"'}, subjects: [{kind: ServiceAccount, name: app}]")
}

const useAnyUID = "rules: [{apiGroups: [security.openshift.io], resources: [securitycontextconstraints], verbs: [use], resourceNames: [anyuid]}]"

func judge(t testing.TB, cluster string, options Options, o object.Object) Verdict {
	t.Helper()
	set := object.Set{}
	if cluster != "" {
		set = testenv.Set(t, cluster)
	}
	verdicts, err := NewEvaluator(set, options).Evaluate(o)
	if err != nil || len(verdicts) != 1 {
		t.Fatalf("%d verdicts, %v", len(verdicts), err)
	}
	return verdicts[0]
}

func TestChain(t *testing.T) {
	const (
		nonRoot    = "securityContext: {runAsNonRoot: true}"
		root       = "securityContext: {runAsUser: 0}"
		seccomp    = "securityContext: {seccompProfile: {type: RuntimeDefault}}"
		escalating = "securityContext: {allowPrivilegeEscalation: true}"
		enforced   = "pod-security.kubernetes.io/enforce: restricted"
		account    = "---\n{apiVersion: v1, kind: ServiceAccount, metadata: {name: app, namespace: shop}}\n"
		custom     = "---\n{apiVersion: security.openshift.io/v1, kind: SecurityContextConstraints, metadata: {name: own}, priority: 1, " +
			"users: ['system:serviceaccount:shop:app'], runAsUser: {type: RunAsAny}, seLinuxContext: {type: RunAsAny}, %s}\n"
	)
	rootImage := kubelet.ImageUsers{"web": ""}
	for _, tt := range []struct {
		name                    string
		cluster, pod, container string
		options                 Options
		want                    string // SCC, starts, stage, number of unknowns
	}{
		{name: "restricted-v2 fills the UID", pod: nonRoot, options: Options{ImageUsers: rootImage}, want: "restricted-v2 yes - 0"},
		{name: "a run level leaves it empty", cluster: shop("openshift.io/run-level: '1'"), pod: nonRoot, options: Options{ImageUsers: rootImage}, want: "- no kubelet 0"},
		{name: "an unknown image is not clean", cluster: shop("openshift.io/run-level: '0'"), pod: nonRoot, want: "- unknown kubelet 1"},
		{name: "an empty run level is none", cluster: shop("openshift.io/run-level: ''"), pod: nonRoot, want: "restricted-v2 yes - 0"},
		{name: "anyuid fills no UID either", cluster: bindApp("ClusterRole", "cluster-admin"), pod: nonRoot, options: Options{ImageUsers: rootImage}, want: "anyuid no kubelet 0"},
		{name: "root is refused", pod: root, want: "- no scc 0"},
		{name: "a fresh cluster refuses escalation", container: escalating, want: "- no scc 0"},
		{name: "one born by 4.10 allows it", container: escalating, options: Options{Born: 10}, want: "restricted yes - 0"},
		{name: "one born in 4.11 does not", container: escalating, options: Options{Born: 11}, want: "- no scc 0"},
		{name: "4.10 refuses a seccomp field through its annotation", pod: seccomp, options: Options{Release: 10}, want: "- no scc 0"},
		{name: "4.11 passes Pod Security through its annotation", cluster: shop(enforced), options: Options{Release: 11}, want: "restricted-v2 yes - 0"},
		{name: "Pod Security sees the bypassed pod", cluster: shop(enforced + ", openshift.io/run-level: '1'"), want: "- no pod-security 0"},
		{name: "4.9 has no Pod Security", cluster: shop(enforced), options: Options{Release: 9}, want: "restricted yes - 0"},
		{name: "the syncer follows a grant", cluster: bindApp("ClusterRole", "system:openshift:scc:anyuid"), pod: root, options: Options{EnforcePodSecurity: true}, want: "anyuid yes - 0"},
		{
			name: "the syncer misses a grant to a User", pod: root, options: Options{EnforcePodSecurity: true}, want: "anyuid no pod-security 0",
			cluster: account + rbacObject("RoleBinding", "name: b, namespace: shop",
				"roleRef: {kind: ClusterRole, name: 'system:openshift:scc:anyuid'}, subjects: [{kind: User, name: 'system:serviceaccount:shop:app'}]"),
		},
		{name: "an undefined role may admit", cluster: bindApp("Role", "gone"), pod: root, want: "- unknown scc 1"},
		{name: "an undefined role may change the SCC", cluster: bindApp("Role", "gone"), want: "restricted-v2 yes - 1"},
		{name: "an undefined role may stop the pod", cluster: bindApp("Role", "gone"), pod: nonRoot, options: Options{ImageUsers: rootImage}, want: "restricted-v2 unknown kubelet 1"},
		{name: "an undefined role that cannot matter", cluster: bindApp("Role", "gone"), pod: seccomp, want: "restricted-v2 yes - 0"},
		{name: "a built-in role is not undefined", cluster: bindApp("ClusterRole", "edit"), pod: root, want: "- no scc 0"},
		{
			name: "a built-in role aggregates", pod: root, want: "anyuid yes - 0",
			cluster: bindApp("ClusterRole", "admin") + rbacObject("ClusterRole", "name: r, labels: {rbac.authorization.k8s.io/aggregate-to-view: 'true'}", useAnyUID),
		},
		{
			name: "OpenShift's older bindings count", pod: root, want: "anyuid yes - 0",
			cluster: "{apiVersion: authorization.openshift.io/v1, kind: RoleBinding, metadata: {name: b, namespace: shop}, " +
				"roleRef: {name: cluster-admin}, subjects: [{kind: SystemGroup, name: 'system:serviceaccounts:shop'}]}",
		},
		{
			name: "an operator's permissions count", pod: root, want: "anyuid yes - 0",
			cluster: "{apiVersion: operators.coreos.com/v1alpha1, kind: ClusterServiceVersion, metadata: {name: op, namespace: shop}, " +
				"spec: {install: {spec: {clusterPermissions: [{serviceAccountName: app, " + useAnyUID + "}]}}}}",
		},
		{
			name: "the cluster's binding replaces the default one", want: "- no scc 0",
			cluster: rbacObject("ClusterRoleBinding", "name: 'system:openshift:scc:restricted-v2'", "roleRef: {kind: ClusterRole, name: view}"),
		},
		{name: "a malformed role is reported", cluster: bindApp("Role", "r") + rbacObject("Role", "name: r, namespace: shop", "rules: 5"), pod: seccomp, want: "restricted-v2 yes - 1"},
		{name: "OnlySCCs replaces every grant", options: Options{Born: 10, OnlySCCs: []string{}}, want: "- no scc 0"},
		{name: "an ID from the pool depends on the range", pod: "securityContext: {runAsUser: 1000570000}", want: "- no scc 1"},
		{name: "the token volume is checked", cluster: account + fmt.Sprintf(custom, "volumes: [none]"), want: "restricted-v2 yes - 0"},
		{name: "unless it is turned off", cluster: account + fmt.Sprintf(custom, "volumes: [none]"), pod: "automountServiceAccountToken: false", want: "own yes - 0"},
		{name: "or the account is not known", cluster: fmt.Sprintf(custom, "volumes: [none]"), want: "own unknown scc 1"},
		{
			name: "filling can make a pod invalid", container: "securityContext: {privileged: true}", want: "own no validation 0",
			cluster: fmt.Sprintf(custom, "allowPrivilegedContainer: true, allowPrivilegeEscalation: false"),
		},
	} {
		t.Run(tt.name, func(t *testing.T) {
			v := judge(t, tt.cluster, tt.options, deployment(t, tt.pod, tt.container))
			got := fmt.Sprint(cmp.Or(v.SCC, "-"), " ", v.Starts, " ", cmp.Or(v.StoppedBy, "-"), " ", len(v.Unknown))
			if got != tt.want || (v.Why == "") != (v.Starts == StartsYes) {
				t.Errorf("got %q, want %q\nwhy: %s\nunknown: %v", got, tt.want, v.Why, v.Unknown)
			}
		})
	}
}

func TestOnlyBarePodsGetTheirAuthorsAccess(t *testing.T) {
	admin := Options{User: scc.Subject{Username: "system:admin"}}
	pod := testenv.Object(t, `{apiVersion: v1, kind: Pod, metadata: {name: p, namespace: shop}, spec: {hostPID: true, containers: [{name: c}]}}`)
	if v := judge(t, "", admin, pod); v.SCC != "privileged" || v.SubjectType != scc.SubjectUser {
		t.Errorf("the Pod got %q through %q", v.SCC, v.SubjectType)
	}
	if v := judge(t, "", admin, deployment(t, "hostPID: true", "")); v.Allowed {
		t.Errorf("the Deployment got %q", v.SCC)
	}
}

func TestNamespaceKeepsItsOwnRange(t *testing.T) {
	const given = "{apiVersion: v1, kind: Namespace, metadata: {name: shop, annotations: {openshift.io/sa.scc.uid-range: 5000/10%s}}}"
	v := judge(t, fmt.Sprintf(given, ", openshift.io/sa.scc.mcs: 's0:c1,c0'"), Options{}, deployment(t, "", ""))
	if v.RangeAssumed || *v.Pod.Spec.Containers[0].SecurityContext.RunAsUser != 5000 {
		t.Errorf("assumed %v, pod %v", v.RangeAssumed, v.Pod)
	}
	// The allocator leaves a namespace alone once it has a UID range.
	if v := judge(t, fmt.Sprintf(given, ""), Options{}, deployment(t, "", "")); !strings.HasSuffix(v.Why, "unable to find annotation openshift.io/sa.scc.mcs") {
		t.Errorf("with no level: %q", v.Why)
	}
}

func TestMalformedTemplateIsAnError(t *testing.T) {
	_, err := NewEvaluator(nil, Options{}).Evaluate(deployment(t, "hostNetwork: [1]", ""))
	if err == nil || !strings.HasPrefix(err.Error(), "Deployment shop/web: ") {
		t.Errorf("got %v", err)
	}
}
