package rule

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func role(kind, name, metadata, body string) string {
	return fmt.Sprintf("apiVersion: rbac.authorization.k8s.io/v1\nkind: %s\nmetadata: {name: %s, %s}\n%s\n", kind, name, metadata, body)
}

func binding(name, roleName, subject string) string {
	return role("ClusterRoleBinding", name, "", "roleRef: {kind: ClusterRole, name: "+roleName+"}\nsubjects: ["+subject+"]")
}

func TestRulesOnCloseCalls(t *testing.T) {
	const (
		support   = "{kind: Group, name: support}"
		getPods   = `rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]`
		readPods  = `rules: [{apiGroups: [""], resources: [pods], verbs: [get, list]}]`
		configMap = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: other, namespace: shop}\n"
		toEdit    = `labels: {rbac.authorization.k8s.io/aggregate-to-edit: "true"}`
	)
	mounted := func(volume string) string {
		return strings.Replace(exampleDeployment("volumes: [{name: v, "+volume+"}]"), "{name: web, image", "{name: web, volumeMounts: [{name: v, mountPath: /v}], image", 1)
	}
	withEnv := func(env string) string {
		return strings.Replace(exampleDeployment(), "{name: web, image", "{name: web, "+env+", image", 1)
	}
	policy := func(spec string) string {
		return "apiVersion: networking.k8s.io/v1\nkind: NetworkPolicy\nmetadata: {name: p, namespace: shop}\nspec: {podSelector: {}, " + spec + "}\n"
	}
	narrow := documents(role("ClusterRole", "r", "", getPods), binding("b", "r", support))
	admin := documents(role("ClusterRole", "r", "", getPods), binding("admin", "cluster-admin", support))
	canary := strings.Replace(exampleService, "app: web", "track: canary", 1)

	for _, c := range []struct{ name, rule, cluster, fresh, want string }{
		{"a stale role names only what it adds", "extra-grant", documents(role("ClusterRole", "r", "", readPods), binding("b", "r", support)), narrow, "medium: Group support may still, in the whole cluster: list pods"},
		{"cluster-admin", "extra-grant", documents(narrow, binding("old", "cluster-admin", support)), narrow, "critical: Group support may still, in the whole cluster: do anything, as cluster-admin"},
		{"a way to more", "extra-grant", documents(narrow, role("ClusterRole", "x", "", `rules: [{apiGroups: [apps], resources: ["*"], verbs: ["*"]}]`), binding("old", "x", support)), narrow, "high: Group support may still, in the whole cluster: do anything to every resource of apps"},
		{"a renamed binding adds nothing", "extra-grant", documents(narrow, binding("old", "r", support)), narrow, ""},
		{"nothing adds to cluster-admin", "extra-grant", documents(admin, binding("old", "r", support), binding("older", "view", support)), admin, ""},
		{"a built-in role that no manifest defines", "extra-grant", documents(narrow, binding("old", "edit", support)), narrow, "high: Group support may still, in the whole cluster: whatever ClusterRole edit allows"},
		{"a binding whose role is gone", "extra-grant", documents(narrow, binding("old", "pruned", support)), narrow, ""},
		{"a binding whose account is gone", "extra-grant", documents(narrow, binding("old", "r", "{kind: ServiceAccount, name: a, namespace: shop}")), narrow, "low: ServiceAccount shop/a is gone"},
		{"an orphan that a built-in role aggregates", "extra-grant", documents(narrow, role("ClusterRole", "old", toEdit, getPods)), narrow, "medium: everyone with the role edit may still: get pods"},

		{"a mounted Secret", "reference-gone", mounted("secret: {secretName: s}"), "", "high: volumes[name=v] needs Secret shop/s"},
		{"a projected ConfigMap", "reference-gone", mounted("projected: {sources: [{configMap: {name: c}}]}"), "", "high: volumes[name=v] needs ConfigMap shop/c"},
		{"an optional one", "reference-gone", mounted("secret: {secretName: s, optional: true}"), "", ""},
		{"a volume that nothing mounts", "reference-gone", exampleDeployment("volumes: [{name: v, configMap: {name: c}}]"), "", ""},
		{"an env variable", "reference-gone", withEnv("env: [{name: A, valueFrom: {secretKeyRef: {name: s, key: k}}}]"), "", "high: containers[name=web].env[name=A] needs Secret shop/s"},
		{"envFrom", "reference-gone", withEnv("envFrom: [{configMapRef: {name: c}}]"), "", "high: containers[name=web].envFrom needs ConfigMap shop/c"},
		{"the default account", "reference-gone", exampleDeployment("serviceAccountName: default"), "", ""},

		{"a webhook that may fail", "service-gone", exampleWebhook + "  failurePolicy: Ignore\n", "", "medium: webhook pods.shop.example calls Service shop/web"},
		{"an aggregated API", "service-gone", "apiVersion: apiregistration.k8s.io/v1\nkind: APIService\nmetadata: {name: v1.a.example}\nspec: {service: {name: web, namespace: shop}}", "", "high: the aggregated API calls"},
		{"a conversion webhook", "service-gone", "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata: {name: a.a.example}\nspec: {conversion: {strategy: Webhook, webhook: {clientConfig: {service: {name: web, namespace: shop}}}}}", "", "high: the conversion webhook calls"},

		{"an orphan scaled to zero", "orphan-workload", strings.Replace(exampleDeployment(), "spec:\n", "spec:\n  replicas: 0\n", 1), configMap, ""},
		{"an orphan Job", "orphan-workload", strings.NewReplacer("apps/v1", "batch/v1", "Deployment", "Job").Replace(exampleDeployment()), configMap, ""},

		{"a Service that picks up relabelled pods", "label-selected", documents(strings.Replace(exampleDeployment(), "      labels: {app: web}", "      labels: {app: web, track: canary}", 1), canary), documents(exampleDeployment(), canary), "medium: spec.selector matches the pods of Deployment shop/web"},

		{"egress left denied", "network-policy-differs", policy("policyTypes: [Ingress, Egress]"), policy("policyTypes: [Ingress]"), "high: it denies its pods all egress"},
		{"a missing policy", "network-policy-differs", configMap, policy("policyTypes: [Ingress]"), "critical: it is missing"},

		{"a toleration that a wider one covers", "scheduling-differs", exampleDeployment("tolerations: [{key: a, operator: Exists, effect: NoSchedule}, {operator: Exists}]"), exampleDeployment("tolerations: [{operator: Exists}]"), ""},
		{"a toleration that lasts longer", "scheduling-differs", exampleDeployment("tolerations: [{key: a, operator: Exists}]"), exampleDeployment("tolerations: [{key: a, operator: Exists, tolerationSeconds: 60}]"), "medium: its pods tolerate a,"},

		{"a run level on a namespace that is exempt by name", "scc-bypassed", strings.Replace(exampleNamespace(`openshift.io/run-level: "0"`), "shop", "kube-system", 1), "", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			r, ok := Find(c.rule)
			if !ok {
				t.Fatal("no such rule")
			}
			var got []string
			for _, hit := range Run(exampleCluster(t, c.cluster, c.fresh), r) {
				got = append(got, fmt.Sprint(hit.Severity, ": ", hit.Message))
			}
			want := slices.DeleteFunc([]string{c.want}, func(s string) bool { return s == "" })
			if !slices.EqualFunc(got, want, strings.HasPrefix) {
				t.Errorf("got %q, want %q", got, want)
			}
		})
	}
}
