package audit_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/vestige-k8s/vestige/internal/check/rule"
	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/record"
	"github.com/vestige-k8s/vestige/internal/testenv/clitest"
)

const dns = "openshift-dns"

// payloads drop the run level in 4.4, and in 4.11 rely on an SCC for the UID.
func payloads(t *testing.T) string {
	release := func(labels, podSpec string) string {
		const profile = `annotations: {include.release.openshift.io/self-managed-high-availability: "true"}, name:`
		text := documents("{apiVersion: v1, kind: Namespace, metadata: {name: "+dns+", labels: {"+labels+"}}}", deployment(dns, podSpec, ""))
		return strings.ReplaceAll(text, "metadata: {name:", "metadata: {"+profile)
	}
	return clitest.Tree(t, map[string]string{
		"4.3/release-manifests/0000_50_dns.yaml":  release(runLevel, ""),
		"4.4/release-manifests/0000_50_dns.yaml":  release("", ""),
		"4.11/release-manifests/0000_50_dns.yaml": release("", nonRoot),
	})
}

func TestOnlyResidueThatIsReallyThereIsReported(t *testing.T) {
	history := payloads(t)
	for _, test := range []struct {
		name, text string
		dump, want []string
	}{
		{
			"it is there", "really there: 1",
			[]string{clusterVersion("4.3.18", "4.4.3"), namespace(dns, 1, runLevel)},
			[]string{"critical residue Namespace " + dns, "critical scc-bypassed Namespace " + dns},
		},
		{"it was removed", "not there: 1", []string{clusterVersion("4.3.18", "4.4.3"), namespace(dns, 1, "")}, nil},
		{
			"someone set another value", "not there: 1",
			[]string{clusterVersion("4.3.18", "4.4.3"), namespace(dns, 1, `openshift.io/run-level: "0"`)},
			[]string{"low scc-bypassed Namespace " + dns},
		},
		{
			"this cluster's route leaves none", "predicts no difference",
			[]string{clusterVersion("4.4.3"), namespace(dns, 1, runLevel)},
			[]string{"low scc-bypassed Namespace " + dns},
		},
		{"the dump lacks the object", "the predicted leftover-field of Namespace " + dns, []string{clusterVersion("4.3.18", "4.4.3")}, nil},
		{"the history lacks the version", "4.6.1, which the history lacks", []string{clusterVersion("4.3.18", "4.6.1")}, nil},
	} {
		t.Run(test.name, func(t *testing.T) {
			r := clitest.Audit(t, documents(test.dump...), "--from", "-", "--history", history).Want(t, finding.Info, test.want...)
			if text := fmt.Sprint(r.Notices, r.Unknown, r.Unread); !strings.Contains(text, test.text) {
				t.Errorf("%s lacks %q", text, test.text)
			}
		})
	}
}

func TestTheNextUpgradeIsJudgedFromTheLiveObjects(t *testing.T) {
	history := payloads(t)
	ahead := func(labels string) clitest.Report {
		dump := documents(clusterVersion("4.4.3"), namespace(dns, 1, labels), deployment(dns, "", "readyReplicas: 1"))
		return clitest.Audit(t, dump, "--from", "-", "--history", history, "--to", "4.11")
	}
	ahead("").Want(t, finding.Info)
	// No release on this cluster's route set the label, so only the live object shows it.
	r := ahead(runLevel).Want(t, finding.Info, "critical scc-bypassed Namespace "+dns, "high pod-will-not-start Deployment "+dns+"/web")
	if f := r.Find(t, rule.PodWillNotStart, "web"); f.At != "4.11" {
		t.Errorf("at %q", f.At)
	}
}

func TestResidueThatTheUpgradeWouldAddIsForeseen(t *testing.T) {
	configMap := func(labels string) string {
		return "{apiVersion: v1, kind: ConfigMap, metadata: {name: app, namespace: shop, labels: {" + labels + "}}}"
	}
	history := clitest.Tree(t, map[string]string{"1.0/a.yaml": documents(configMap("old: x"), deployment("shop", "", "")), "2.0/a.yaml": configMap("")})
	ahead := func(dump ...string) clitest.Report {
		return clitest.Audit(t, documents(dump...), "--from", "-", "--history", history, "--applier", "cvo", "--cluster-version", "1.0", "--to", "2.0")
	}
	r := ahead(configMap("old: x"), deployment("shop", "", "")).Want(t, finding.Info, "low residue-ahead ConfigMap shop/app", "low residue-ahead Deployment shop/web")
	if f := r.Find(t, rule.ResidueAhead, "app"); f.At != "2.0" || f.Path.Last() != "old" || f.Fix.Command != "" {
		t.Errorf("got %+v", f)
	}
	// The label was removed by hand.
	ahead(configMap(""), deployment("shop", "", "")).Want(t, finding.Info, "low residue-ahead Deployment shop/web")
	// A bypass that is the platform's today would be residue tomorrow.
	r = clitest.Audit(t, documents(clusterVersion("4.3.18"), namespace(dns, 1, runLevel)), "--from", "-", "--history", payloads(t), "--to", "4.4").
		Want(t, finding.Info, "low residue-ahead Namespace "+dns, "low scc-bypassed Namespace "+dns)
	if cause := r.Find(t, rule.ResidueAhead, dns).Cause.Summary; !strings.HasSuffix(cause, "It would then be critical.") {
		t.Errorf("cause: %s", cause)
	}
}

func TestASecretsKeyThatTheUpgradeWouldLeaveIsForeseenWithoutItsValue(t *testing.T) {
	const secret = "{apiVersion: v1, kind: Secret, metadata: {name: login, namespace: shop}, "
	history := clitest.Tree(t, map[string]string{"1.0/a.yaml": secret + "stringData: {user: a, old: hunter2}}", "2.0/a.yaml": secret + "stringData: {user: a}}"})
	r := clitest.Audit(t, secret+"type: Opaque, data: {user: YQ==, old: aHVudGVyMg==}}", "--from", "-", "--history", history, "--cluster-version", "1.0", "--to", "2.0")
	if f := r.Find(t, rule.ResidueAhead, "login"); f.Path.Last() != "old" || f.Value != nil || !f.Redacted {
		t.Errorf("got %+v", f)
	}
}

func TestARefusedOrDestructiveUpgradeIsForeseen(t *testing.T) {
	const claim = "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data, namespace: shop}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}"
	old := documents(deployment("shop", "", ""), claim)
	history := clitest.Tree(t, map[string]string{"1.0/app.yaml": old, "2.0/app.yaml": strings.ReplaceAll(deployment("shop", "", ""), "app: web", "app: shop")})
	r := clitest.Audit(t, old, "--from", "-", "--history", history, "--to", "2.0", "--prune").
		Want(t, finding.Info, "critical data-loss PersistentVolumeClaim shop/data", "high upgrade-blocked Deployment shop/web")
	if f := r.Find(t, "upgrade-blocked", "web"); !strings.Contains(f.Error, "immutable") || f.Cause.Changed.File != "app.yaml" {
		t.Errorf("got %+v", f)
	}
}

func TestAClusterThatRecordsNoVersionIsMatchedToARelease(t *testing.T) {
	configMap := func(labels, data string) string {
		return "{apiVersion: v1, kind: ConfigMap, metadata: {name: app, namespace: shop, labels: {" + labels + "}}, data: {v: " + data + "}}"
	}
	history := clitest.Tree(t, map[string]string{
		"1.0/a.yaml": configMap("old: x", "a"), "2.0/a.yaml": configMap("old: x", "b"), "3.0/a.yaml": configMap("", "c"), "4.0/a.yaml": configMap("", "c"),
	})
	for data, version := range map[string]string{"a": "1.0", "b": "2.0", "c": "4.0"} {
		r := clitest.Audit(t, configMap("old: x", data), "--from", "-", "--history", history, "--applier", "cvo")
		if hasResidue := len(r.Findings) > 0; r.Cluster.Version != version || hasResidue != (data == "c") {
			t.Errorf("with %s: at %s, with\n%s", data, r.Cluster.Version, r.Lines(finding.Info))
		}
	}
}

func TestAHistoryWithoutANamespaceIsPointedToItsObjects(t *testing.T) {
	history := clitest.Tree(t, map[string]string{"1.0/a.yaml": "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}}"})
	if r := clitest.Audit(t, deployment("shop", "", ""), "--from", "-", "--history", history); !strings.Contains(fmt.Sprint(r.Unread), "try --namespace shop") {
		t.Errorf("unread: %v", r.Unread)
	}
}

func TestTheRecordOfApplyGivesBirthAndHistory(t *testing.T) {
	r := record.New("shop", "app")
	for _, version := range []string{"1.0.0", "2.0.0"} {
		r.Start(version, nil, time.Unix(0, 0))
		r.Complete(time.Unix(1, 0))
	}
	configMap, _, err := r.ConfigMaps()
	if err != nil {
		t.Fatal(err)
	}
	if c := clitest.Audit(t, finding.Text(configMap), "--from", "-").Cluster; c.BornIn != "1.0.0" || c.Version != "2.0.0" || len(c.History) != 2 {
		t.Errorf("got %+v", c)
	}
}
