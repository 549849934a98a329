package audit_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/vestige-k8s/vestige/internal/check/rule"
	"github.com/vestige-k8s/vestige/internal/cluster/controlplane"
	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/testenv/clitest"
	"github.com/vestige-k8s/vestige/internal/testenv/clustertest"
	"github.com/vestige-k8s/vestige/internal/testenv/planetest"
)

// The subtests share a server, each in a namespace of its own.
func TestOnARealAPIServer(t *testing.T) {
	plane := planetest.New(t, controlplane.Options{Controllers: []string{"serviceaccount", "root-ca-cert-publisher"}})
	cluster := clustertest.Connect(t, plane.Config)
	audit := func(t *testing.T, args ...string) clitest.Report {
		t.Helper()
		return clitest.Audit(t, "", append(args, "--kubeconfig", plane.Kubeconfig)...)
	}
	cluster.Add("test", "{apiVersion: v1, kind: ConfigMap, metadata: {name: empty, namespace: default}}")
	if r := audit(t).Want(t, finding.Info); len(r.Unknown) > 0 {
		t.Errorf("unknown on a bare control plane: %v", r.Unknown)
	}

	t.Run("the printed role is enough", func(t *testing.T) {
		cluster.Add("test", documents(clitest.Run(t, "", "audit", "--print-rbac").Want(t, 0).Stdout,
			`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: auditor},
  roleRef: {kind: ClusterRole, name: vestige-audit}, subjects: [{kind: User, name: auditor}]}`,
			"{apiVersion: v1, kind: Namespace, metadata: {name: lab, labels: {"+runLevel+"}}}"))
		clustertest.Eventually(t, "the role is in force", func() bool {
			return clitest.Run(t, "", "audit", "--as", "auditor", "--kubeconfig", plane.Kubeconfig).Status == 1
		})
		r := audit(t, "--as", "auditor")
		if r.Find(t, rule.SCCBypassed, "lab"); len(r.Unread) > 0 || len(r.Unknown) != 2 || !strings.Contains(r.Unknown[0].What, "further kinds") || r.Unknown[1].What != "secrets" {
			t.Errorf("unread: %v, unknown: %v", r.Unread, r.Unknown)
		}
	})

	t.Run("a label that server-side apply left with kubectl", func(t *testing.T) {
		const configMap = "{apiVersion: v1, kind: ConfigMap, metadata: {name: app, namespace: moved, labels: {%s}}, data: {k: v}}"
		clustertest.Tool(t, plane, documents("{apiVersion: v1, kind: Namespace, metadata: {name: moved}}", fmt.Sprintf(configMap, "old: x")), "kubectl", "apply", "-f", "-")
		audit(t, "-n", "moved").Want(t, finding.Info)
		cluster.Apply("deployer", fmt.Sprintf(configMap, ""))
		f := audit(t, "-n", "moved").Want(t, finding.Info, "low retired-manager ConfigMap moved/app").Findings[0]
		clitest.Run(t, "", "fix", "cluster", f.Key, "--apply", "--kubeconfig", plane.Kubeconfig, "--undo-file", filepath.Join(t.TempDir(), "undo")).Want(t, 0)
		if labels := cluster.Read(object.ID{Kind: "ConfigMap", Namespace: "moved", Name: "app"}).Map("metadata", "labels"); len(labels) > 0 {
			t.Errorf("labels: %v", labels)
		}
	})

	t.Run("Helm's records give the route, name and namespace", func(t *testing.T) {
		files := map[string]string{}
		for _, version := range []string{"1.0.0", "2.0.0", "3.0.0"} {
			files[version+"/Chart.yaml"] = "{apiVersion: v2, name: app, version: " + version + "}"
			files[version+"/templates/secret.yaml"] = "apiVersion: v1\nkind: Secret\nmetadata:\n  name: {{ .Release.Name }}\nstringData: {password: hunter2}\n"
		}
		files["1.0.0/templates/kept.yaml"] = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{ .Release.Name }}-kept\n  annotations: {helm.sh/resource-policy: keep}\n"
		charts := clitest.Tree(t, files)
		for _, version := range []string{"1.0.0", "2.0.0"} {
			clustertest.Tool(t, plane, "", "helm3", "upgrade", "--install", "prod", filepath.Join(charts, version), "-n", "charted", "--create-namespace")
		}
		r := audit(t, "--history", charts, "--to", "3.0.0")
		if r.Find(t, rule.Residue, "prod-kept"); r.Cluster.BornIn != "1.0.0" || r.Cluster.Version != "2.0.0" {
			t.Errorf("got %+v", r.Cluster)
		}
		if text := finding.Text(r.Report); strings.Contains(text, "hunter2") || strings.Contains(text, "aHVudGVyMg") || strings.Contains(text, "upgrade-blocked") {
			t.Error(text)
		}
		// kubectl's own output must give the same answer, though the records that name the release come last.
		dump := clustertest.Tool(t, plane, "", "kubectl", "get", "configmaps,secrets", "-n", "charted", "-o", "yaml")
		clitest.Audit(t, dump, "--from", "-", "--history", charts).Want(t, finding.Info, "low residue ConfigMap charted/prod-kept")
		clitest.Audit(t, dump, "--from", "-", "--history", charts, "-n", "charted", "--release-name", "prod").Want(t, finding.Info, "low residue ConfigMap charted/prod-kept")
	})

	t.Run("a cluster-info dump", func(t *testing.T) {
		cluster.Add("test", documents("{apiVersion: v1, kind: Namespace, metadata: {name: dumped}}", deployment("dumped", "securityContext: {runAsNonRoot: true, runAsUser: 0},", "")))
		const want = "high pod-will-not-start Deployment dumped/web"
		for _, format := range []string{"json", "yaml"} {
			dir, args := t.TempDir(), []string{"cluster-info", "dump", "--namespaces=dumped", "-o", format}
			clitest.Audit(t, clustertest.Tool(t, plane, "", "kubectl", args...), "--from", "-").Want(t, finding.Medium, want)
			clustertest.Tool(t, plane, "", "kubectl", append(args, "--output-directory", dir)...)
			clitest.Audit(t, "", "--from", dir).Want(t, finding.Medium, want)
		}
	})
}
