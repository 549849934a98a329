package audit_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity/uidrange"
	"github.com/vestige-k8s/vestige/internal/check/rule"
	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/report"
	"github.com/vestige-k8s/vestige/internal/testenv"
	"github.com/vestige-k8s/vestige/internal/testenv/clitest"
)

func TestWhatTheClusterShowsBeatsWhatIsPredicted(t *testing.T) {
	const dns, hostPID = "openshift-dns", "hostPID: true,"
	for _, test := range []struct {
		name    string
		dump    []string
		want    []string
		unknown string
	}{
		{
			name: "the platform's own bypass is low, and its pods are no findings",
			dump: []string{namespace(dns, 1, runLevel), deployment(dns, nonRoot, ""), pod(dns, "", running)},
			want: []string{"low scc-bypassed Namespace openshift-dns"},
		},
		{
			name: "so is one in a namespace that an operator lists",
			dump: []string{namespace("openshift-ovn", 1, runLevel), operator("openshift-ovn", "")},
			want: []string{"low scc-bypassed Namespace openshift-ovn"},
		},
		{
			name: "the prefix alone is not the platform's",
			dump: []string{namespace("openshift-cnv", 1, runLevel), pod("openshift-cnv", "", running)},
			want: []string{"critical scc-bypassed Namespace openshift-cnv", "medium pod-admitted-in-bypass Pod openshift-cnv/web-1-a"},
		},
		{
			name: "a platform's bypass that stops a pod is critical",
			dump: []string{namespace(dns, 1, runLevel), deployment(dns, nonRoot, ""), pod(dns, "", refused)},
			want: []string{
				"critical scc-bypassed Namespace openshift-dns", "high pod-will-not-start Deployment openshift-dns/web",
				"medium pod-admitted-in-bypass Pod openshift-dns/web-1-a",
			},
		},
		{
			name: "a pod from before the bypass does not show that the next will start",
			dump: []string{namespace("shop", 1, runLevel), deployment("shop", nonRoot, ""), pod("shop", admitted, running)},
			want: []string{"critical scc-bypassed Namespace shop", "high pod-will-not-start Deployment shop/web"},
		},
		{
			name: "a workload's status does, where the dump has no pods",
			dump: []string{namespace(dns, 1, runLevel), deployment(dns, nonRoot, "readyReplicas: 1")},
			want: []string{"low scc-bypassed Namespace openshift-dns"},
		},
		{
			name: "unless only its old pods are ready",
			dump: []string{namespace(dns, 1, runLevel), deployment(dns, nonRoot, "observedGeneration: 2, replicas: 2, updatedReplicas: 1, readyReplicas: 1")},
			want: []string{"critical scc-bypassed Namespace openshift-dns", "high pod-will-not-start Deployment openshift-dns/web"},
		},
		{
			name: "a pod outlives the bypass",
			dump: []string{namespace("shop", 1, ""), pod("shop", "", running)},
			want: []string{"medium pod-admitted-in-bypass Pod shop/web-1-a"},
		},
		{
			name: "plain Kubernetes has no SCCs and no ranges",
			dump: []string{"{apiVersion: v1, kind: Namespace, metadata: {name: shop}}", deployment("shop", hostPID+nonRoot, ""), pod("shop", "", running)},
		},
		{
			name: "nor does one Namespace that was copied from OpenShift give it any",
			dump: []string{
				namespace("copied", 1, ""), pod("copied", "", running),
				"{apiVersion: v1, kind: Namespace, metadata: {name: shop}}", pod("shop", "", running),
			},
		},
		{
			name: "a pod that outlives its namespace's range does not hide the loss",
			dump: []string{namespace("blog", 1, ""), "{apiVersion: v1, kind: Namespace, metadata: {name: shop}}", pod("shop", admitted, running)},
			want: []string{"high uid-range-missing Namespace shop"},
		},
		{
			name:    "an image's user is unknown outside a bypass",
			dump:    []string{deployment("shop", nonRoot, "")},
			unknown: "whether the pods of Deployment shop/web start",
		},
		{
			name:    "a dump without RBAC cannot show a refusal",
			dump:    []string{namespace("shop", 1, ""), deployment("shop", hostPID, "")},
			unknown: "whether the pods of Deployment shop/web start",
		},
		{
			name: "but its controller can",
			dump: []string{namespace("shop", 1, ""), deployment("shop", hostPID,
				`conditions: [{type: ReplicaFailure, status: "True", message: unable to validate against any security context constraint}]`)},
			want: []string{"high pod-refused Deployment shop/web"},
		},
		{
			name: "an account that a dump lacks is not gone",
			dump: []string{deployment("shop", "serviceAccountName: web,", "")},
		},
		{
			name: "every namespace that shares a range is named",
			dump: []string{namespace("a", 1, ""), namespace("b", 2, ""), namespace("c", 1, "")},
			want: []string{"high uid-range-overlap Namespace a", "high uid-range-overlap Namespace c"},
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			r := clitest.Audit(t, documents(test.dump...), "--from", "-").Want(t, finding.Info, test.want...)
			if !strings.Contains(fmt.Sprint(r.Unknown), test.unknown) {
				t.Errorf("unknown: %v", r.Unknown)
			}
		})
	}
}

func TestAMissingReferenceIsHighOnlyOnceAPodWaitsForIt(t *testing.T) {
	for status, want := range map[string]string{
		running: "low reference-gone Deployment shop/web",
		"phase: Pending, containerStatuses: [{name: web, state: {waiting: {reason: ContainerCreating}}}]": "high reference-gone Deployment shop/web",
	} {
		dir := clitest.Tree(t, map[string]string{
			"namespaces/shop/core/persistentvolumeclaims.yaml": "{apiVersion: v1, kind: PersistentVolumeClaimList, items: []}",
			"rest.yaml": documents(deployment("shop", "volumes: [{name: v, persistentVolumeClaim: {claimName: data}}],", ""), pod("shop", "", status)),
		})
		clitest.Audit(t, "", "--from", dir).Want(t, finding.Info, want)
	}
}

func TestADegradedOperatorIsTracedToTheBypass(t *testing.T) {
	const dns = "openshift-dns"
	r := clitest.Audit(t, documents(namespace(dns, 1, runLevel), pod(dns, "", refused), operator(dns, "no pods"), namespace("other", 2, runLevel)), "--from", "-")
	bypass, stuck := r.Find(t, rule.SCCBypassed, dns), r.Find(t, rule.PodWillNotStart, "web-1")
	if got := r.Find(t, rule.OperatorDegraded, "net").ExplainedBy; !slices.Equal(got, []string{bypass.Key, stuck.Key}) {
		t.Errorf("explained by %v", got)
	}
}

func TestAFailureShowsAnUntrackedObjectInAStrippedDump(t *testing.T) {
	const configMaps = "{apiVersion: v1, kind: List, items: [{apiVersion: v1, kind: ConfigMap, metadata: {name: ca, namespace: shop}}," +
		"{apiVersion: v1, kind: ConfigMap, metadata: {name: ca, namespace: blog}}, {apiVersion: v1, kind: Secret, metadata: {name: ca, namespace: shop}}]}"
	clitest.Audit(t, documents(configMaps, operator("x", "configmap shop/ca field manager is not valid")), "--from", "-").
		Want(t, finding.Info, "high operator-degraded ClusterOperator net", "high untracked-object ConfigMap shop/ca")
	clitest.Audit(t, documents(configMaps, operator("x", "configmap shop/ca has expired")), "--from", "-").
		Want(t, finding.Info, "high operator-degraded ClusterOperator net")
}

func TestLastAppliedNamesTheWriterWhereManagedFieldsAreStripped(t *testing.T) {
	r := clitest.Audit(t, `{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {`+runLevel+`},
  annotations: {kubectl.kubernetes.io/last-applied-configuration: '{"metadata":{"labels":{"openshift.io/run-level":"1"}}}'}}}`, "--from", "-")
	if f := r.Find(t, rule.SCCBypassed, "shop"); len(f.WrittenBy) != 1 || f.WrittenBy[0].Manager != "kubectl-client-side-apply" {
		t.Errorf("written by %v", f.WrittenBy)
	}
}

func TestLateRangesOfTwelveNamespacesEndInAllocatedManifests(t *testing.T) {
	files := map[string]string{}
	for i := range 12 {
		files[fmt.Sprintf("namespaces/op-%02d/core/events.yaml", i)] = fmt.Sprintf(`apiVersion: v1
items:
- apiVersion: v1
  kind: Event
  metadata: {name: a, namespace: op-%02[1]d}
  involvedObject: {apiVersion: apps/v1, kind: ReplicaSet, name: operator-5d9c, namespace: op-%02[1]d}
  reason: FailedCreate
  message: 'Error creating: pods "operator-5d9c-" is forbidden: error fetching namespace "op-%02[1]d": unable to find annotation openshift.io/sa.scc.uid-range'
  count: 15
  firstTimestamp: "2023-05-02T09:00:00Z"
  lastTimestamp: "2023-05-02T09:02:%02[1]dZ"
- {apiVersion: v1, kind: Event, metadata: {name: b, namespace: op-%02[1]d}, reason: FailedCreate, message: exceeded quota, lastTimestamp: "2023-05-02T10:00:00Z"}
kind: EventList
`, i)
	}
	files["allocator.yaml"] = `{apiVersion: events.k8s.io/v1, kind: Event, metadata: {name: c, namespace: kcm}, regarding: {kind: Pod, name: kcm},
  reason: CreatedSCCRanges, note: created SCC ranges for op-11 namespace, eventTime: "2023-05-02T09:03:00.000000Z"}`
	dump, dir := clitest.Tree(t, files), t.TempDir()

	r := clitest.Audit(t, "", "--from", dump)
	for i, want := range []float64{120, 121, 122, 123, 124, 125, 126, 127, 128, 129, 130, 180} {
		if f := r.Find(t, rule.UIDRangeLate, fmt.Sprintf("op-%02d", i)); f.Value != want || len(r.Findings) != 12 {
			t.Errorf("%s: a delay of %v, want %v, among %d findings", f.Name, f.Value, want, len(r.Findings))
		}
	}
	saved, manifests := filepath.Join(dir, "audit.json"), filepath.Join(dir, "manifests")
	if err := os.WriteFile(saved, []byte(clitest.Run(t, "", "audit", "--from", dump, "-o", "json").Stdout), 0o600); err != nil {
		t.Fatal(err)
	}
	clitest.Run(t, "", "allocate", "--from-audit", saved, "--out-dir", manifests).Want(t, 0)

	names, _ := filepath.Glob(filepath.Join(manifests, "*"))
	blocks := map[string]bool{}
	for _, name := range names {
		text, _ := os.ReadFile(name)
		blocks[testenv.Object(t, string(text)).Annotation(uidrange.UIDRangeAnnotation)] = true
	}
	if len(names) != 12 || len(blocks) != 12 {
		t.Errorf("%d manifests with the ranges %v", len(names), blocks)
	}
	// The range rules are what finds a missing, malformed, shared or mislabelled range.
	clitest.Audit(t, "", "--from", manifests).Want(t, finding.Info)
}

func TestRealHealthyDumpsRaiseNoAlarm(t *testing.T) {
	dumps, _ := filepath.Glob(testenv.Shared(t, "dumps", "*"))
	if len(dumps) == 0 {
		t.Fatal("no dumps")
	}
	for _, dump := range dumps {
		clitest.Audit(t, "", "--from", dump).Want(t, finding.Medium)
	}
	fresh := testenv.Shared(t, "dumps", "ocp-4.8.11-must-gather")
	r := clitest.Audit(t, "", "--from", fresh, "--history", testenv.Shared(t, "corpus", "openshift"), "--to", "4.11").Want(t, finding.Medium)
	if got := strings.Count(r.Lines(finding.Info), "low scc-bypassed"); got != 22 || r.Cluster.BornIn != "4.8.11" {
		t.Errorf("%d bypasses in a cluster born in %s", got, r.Cluster.BornIn)
	}
}

func TestFormatsWaiversAndBaselines(t *testing.T) {
	audit := func(args ...string) clitest.Output {
		return clitest.Run(t, "", append([]string{"audit", "--from", filepath.Join(testenv.Root(), "examples", "audit", "cluster.yaml")}, args...)...)
	}
	for _, format := range report.Formats() {
		if out := audit("-o", string(format)).Want(t, 1, "SCC admission"); format != report.Notes {
			out.Want(t, 1, "scc-bypassed", "kubectl-client-side-apply")
		}
	}
	dir := clitest.Tree(t, map[string]string{"vestige.yaml": "waivers:\n- {name: '*', reason: a lab}\n"})
	audit("--config", filepath.Join(dir, "vestige.yaml")).Want(t, 0, "a lab")
	audit("--baseline", filepath.Join(dir, "known.json"), "--write-baseline").Want(t, 0)
	audit("--baseline", filepath.Join(dir, "known.json")).Want(t, 0, "3 in the baseline")
}

func TestExplainKnowsWhatAuditReports(t *testing.T) {
	for _, id := range []string{rule.Residue, rule.UIDRangeLate, string(finding.UpgradeBlocked), string(finding.DataLoss)} {
		clitest.Run(t, "", "explain", id).Want(t, 0, "Fix:")
	}
}

func TestAMistypedNamespaceIsNotClean(t *testing.T) {
	dump := deployment("shop", "", "")
	clitest.Run(t, dump, "audit", "--from", "-", "-n", "shop").Want(t, 0)
	clitest.Run(t, dump, "audit", "--from", "-", "-n", "shpo").Want(t, 2, `no namespace "shpo"`)
	clitest.Run(t, dump, "audit", "--from", "-", "-n", "shpo", "-A").Want(t, 0, "Audited 1 object")
	clitest.Run(t, dump, "audit", "--from", "-", "-n", "shop/web").Want(t, 2, "not a namespace's name")
	clitest.Run(t, dump, "audit", "--from", "-", "--release-name", "shpo").Want(t, 2, "the history of release shpo")
}

func TestBadUsageSaysWhatToDo(t *testing.T) {
	empty := filepath.Join(clitest.Tree(t, map[string]string{"kubeconfig": ""}), "kubeconfig")
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	for args, want := range map[string]string{
		"audit must-gather":                "--from must-gather",
		"audit --from - --to 2":            "--history",
		"audit --from nowhere":             "cannot read the dump nowhere",
		"audit --kubeconfig " + empty:      "has no current context",
		"fix cluster ./releases":           "after --history",
		"fix cluster --adopt configmap/ca": "--manager",
		"fix undo " + empty:                "not an undo file",
	} {
		clitest.Run(t, "", strings.Fields(args)...).Want(t, 2, want)
	}
}
