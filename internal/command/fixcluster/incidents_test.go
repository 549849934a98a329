package fixcluster_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	corev1apply "k8s.io/client-go/applyconfigurations/core/v1"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity/runlevel"
	"github.com/vestige-k8s/vestige/internal/check/rule"
	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/testenv/clustertest"
)

const (
	running = `{"status":{"phase":"Running"}}`
	asRoot  = `{"status":{"containerStatuses":[{"name":"web","state":{"waiting":{"reason":"CreateContainerConfigError",` +
		`"message":"container has runAsNonRoot and image will run as root"}}}]}}`
	admitted = "openshift.io/scc: restricted-v2"
)

func (p *platform) level(namespace string) string {
	return p.Read(object.NamespaceID(namespace)).Label(runlevel.Label)
}

func TestARunLevelLeftFromBirthStopsPodsUntilItIsRemoved(t *testing.T) {
	const ns = "openshift-controller-manager"
	p := newPlatform(t, ns)
	history := p.install(
		"4.3", documents(namespace(ns, runLevel), deployment(ns, "")),
		"4.4", documents(namespace(ns, ""), deployment(ns, "")),
		"4.11", documents(namespace(ns, ""), deployment(ns, "securityContext: {runAsNonRoot: true},")))
	p.allocate(ns)
	p.startPod(ns, "", asRoot)

	r := p.audit("--history", history).Want(t, finding.High,
		"critical residue Namespace "+ns, "critical scc-bypassed Namespace "+ns, "high pod-will-not-start Deployment "+ns+"/web")
	residue, stuck := r.Find(t, rule.Residue, ns), r.Find(t, rule.PodWillNotStart, "web")
	if r.Cluster.BornIn != "4.3.1" || residue.Cause.LastSet.Release != "4.3" || stuck.Uncertain || !slices.Contains(stuck.ExplainedBy, residue.Key) {
		t.Errorf("born in %s\n%+v\n%+v", r.Cluster.BornIn, residue, stuck)
	}

	p.fix("--history", history).Want(t, 0, "1 change planned")
	if _, err := os.Stat(p.undoFile); err == nil || p.level(ns) != "1" {
		t.Fatal("the plan wrote something")
	}
	p.fix("--history", history, "--apply").Want(t, 0, "1 change made", "web-1-a", "kubectl rollout restart deployment/web")
	p.startPod(ns, admitted, running)
	p.audit("--history", history).Want(t, finding.Info)
	p.fix("--history", history, "--apply").Want(t, 0, "Nothing was changed")

	p.undo().Want(t, 0, "1 change undone")
	if p.level(ns) != "1" {
		t.Error("undo did not restore the label")
	}
}

func TestAuditNamesEachWriterOfARunLevelLabel(t *testing.T) {
	const ns = "openshift-cnv"
	p := newPlatform(t, ns)
	p.Add("olm", documents(namespace(ns, ""), deployment(ns, "")))
	p.allocate(ns)
	blame := func(value, manager string) finding.Finding {
		t.Helper()
		p.startPod(ns, "", running)
		f := p.audit().Want(t, finding.Info, "critical scc-bypassed Namespace "+ns, "medium pod-admitted-in-bypass Pod "+ns+"/web-1-a").Findings[0]
		if f.Value != value || len(f.WrittenBy) != 1 || f.WrittenBy[0].Manager != manager || f.WrittenBy[0].Time == "" {
			t.Fatalf("%v was written by %v", f.Value, f.WrittenBy)
		}
		return f
	}

	p.Set("virt-operator", object.NamespaceID(ns), "0", "metadata", "labels", runlevel.Label)
	blame("0", "virt-operator")
	p.Set("virt-operator", object.NamespaceID(ns), nil, "metadata", "labels", runlevel.Label)
	clustertest.Tool(t, p.plane, namespace(ns, runLevel), "kubectl", "apply", "-f", "-")
	bypass := blame("1", "kubectl-client-side-apply")
	if !strings.Contains(bypass.Cause.Summary, "last-applied") {
		t.Errorf("cause: %s", bypass.Cause.Summary)
	}

	p.fix("--apply").Want(t, 0, "name its ID", bypass.Key, "Nothing was changed")
	p.follow(bypass).Want(t, 0, "1 change made", "web-1-a")
	p.audit().Want(t, finding.Info, "medium pod-admitted-in-bypass Pod "+ns+"/web-1-a")
	p.startPod(ns, admitted, running)
	p.audit().Want(t, finding.Info)
	p.follow(bypass).Want(t, 0, "repaired already")
}

func TestAnObjectOlderThanManagedFieldsIsAdoptedForItsWriter(t *testing.T) {
	const ns = "openshift-config-managed"
	p := newPlatform(t, ns)
	ca := object.ID{Kind: "ConfigMap", Namespace: ns, Name: "csr-controller-ca"}
	etcd := object.ID{Group: "config.openshift.io", Kind: "ClusterOperator", Name: "etcd"}
	p.Add("installer", documents(namespace(ns, ""), configMap(ns, ca.Name, "ca-bundle.crt: x"), configMap(ns, "bystander", "k: v")))
	p.Add("signer-operator", documents(configMap(ns, "csr-signer-ca", "k: v"), configMap(ns, "client-ca", "k: v")))
	p.Untrack(ca)
	p.Untrack(object.ID{Kind: "ConfigMap", Namespace: ns, Name: "bystander"})
	p.addUntilCleanup("cluster-etcd-operator", "{apiVersion: config.openshift.io/v1, kind: ClusterOperator, metadata: {name: etcd}, status: {extension: {}}}")
	// The operator only reads the object: it extracts the writer's fields, and fails if there are none.
	sync := func() {
		typed, _ := object.To[corev1.ConfigMap](p.Read(ca))
		condition := map[string]any{"type": "Degraded", "status": "False"}
		if own, err := corev1apply.ExtractConfigMap(typed, "signer-operator"); err != nil || len(own.Data) == 0 {
			condition["status"], condition["message"] = "True", fmt.Sprintf("configmap %s/%s field manager is not valid", ns, ca.Name)
		}
		p.Set("cluster-etcd-operator", etcd, []any{condition}, "status", "conditions")
	}
	sync()
	before := p.Read(ca).Content()

	r := p.audit().Want(t, finding.Info,
		"high operator-degraded ClusterOperator etcd", "high untracked-object "+ca.String(), "info untracked-object ConfigMap "+ns+"/bystander")
	if got := r.Findings[0].ExplainedBy; !slices.Equal(got, []string{r.Findings[1].Key}) {
		t.Errorf("explained by %v", got)
	}
	p.follow(r.Findings[1]).Want(t, 0, "signer-operator as the owner of 1 field")
	sync()
	p.audit().Want(t, finding.Low)
	if !object.Equal(p.Read(ca).Content(), before) {
		t.Error("the adoption changed the content")
	}
}
