package fixcluster_test

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/vestige-k8s/vestige/internal/check/rule"
	"github.com/vestige-k8s/vestige/internal/cluster/controlplane"
	"github.com/vestige-k8s/vestige/internal/cluster/kube"
	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/ownership"
	"github.com/vestige-k8s/vestige/internal/sim/replay"
	"github.com/vestige-k8s/vestige/internal/sim/scenario"
	"github.com/vestige-k8s/vestige/internal/source"
	"github.com/vestige-k8s/vestige/internal/testenv"
	"github.com/vestige-k8s/vestige/internal/testenv/clitest"
	"github.com/vestige-k8s/vestige/internal/testenv/clustertest"
	"github.com/vestige-k8s/vestige/internal/testenv/planetest"
)

func TestABypassStaysIfEndingItWouldRefuseAWorkload(t *testing.T) {
	const ns = "needs-host"
	p := newPlatform(t, ns)
	p.Add("admin", documents(namespace(ns, runLevel), deployment(ns, "hostPID: true,")))
	p.allocate(ns)
	bypass := p.audit().Find(t, rule.SCCBypassed, ns)
	p.follow(bypass).Want(t, 1, "pod-refused: Deployment needs-host/web", "hostPID")
	if p.level(ns) != "1" {
		t.Fatal("the bypass was ended")
	}
	p.Add("admin", `{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: scc, namespace: needs-host},
  roleRef: {kind: ClusterRole, name: "system:openshift:scc:privileged"}, subjects: [{kind: ServiceAccount, name: default}]}`)
	p.follow(bypass).Want(t, 0, "1 change made")
}

func TestALeftoverUIDAndTheBypassThatAllowsItGoTogether(t *testing.T) {
	const ns = "openshift-machine-api"
	p := newPlatform(t, ns)
	history := p.install(
		"4.2", documents(namespace(ns, runLevel), deployment(ns, "securityContext: {runAsNonRoot: true, runAsUser: 65534},")),
		"4.3", documents(namespace(ns, ""), deployment(ns, "securityContext: {runAsNonRoot: true},")))
	p.allocate(ns)
	r := p.audit("--history", history)
	p.fix("--history", history, "--apply", r.Find(t, rule.Residue, ns).Key).Want(t, 1, "pod-refused", "Nothing was changed")
	p.fix("--history", history, "--apply", r.Find(t, rule.Residue, "web").Key).Want(t, 1, "pod-will-not-start", "Nothing was changed")
	p.fix("--history", history, "--apply").Want(t, 0, "2 changes made")
	p.audit("--history", history).Want(t, finding.Info)
}

func TestOnlyProvenFieldsAreRemoved(t *testing.T) {
	const ns = "proof"
	p := newPlatform(t, ns)
	history := p.install("4.3", namespace(ns, "gone: a, changed: b, wanted: c, kept: d"), "4.4", namespace(ns, "kept: d"))
	p.Set("admin", object.NamespaceID(ns), map[string]any{"changed": "mine", "theirs": "e"}, "metadata", "labels")
	p.Apply("gitops", "{apiVersion: v1, kind: Namespace, metadata: {name: proof, labels: {wanted: c}}}")
	p.fix("--history", history, "--apply").Want(t, 0, "written by gitops")
	labels := slices.Sorted(maps.Keys(p.Read(object.NamespaceID(ns)).Map("metadata", "labels")))
	if got := strings.Join(labels, " "); got != "changed kept kubernetes.io/metadata.name theirs wanted" {
		t.Errorf("labels: %s", got)
	}
}

func TestAShippedRunLevelIsProvenThoughTheApplierShouldHaveRemovedIt(t *testing.T) {
	const ns = "openshift-unforeseen"
	p := newPlatform(t, ns)
	p.Add("installer", namespace(ns, runLevel))
	p.allocate(ns)
	releases := func(labels ...string) []string {
		files := map[string]string{}
		for i, l := range labels {
			files[fmt.Sprintf("%d.0.0/ns.yaml", i+1)] = namespace(ns, l)
		}
		return []string{"--history", clitest.Tree(t, files), "--cluster-version", fmt.Sprintf("%d.0.0", len(labels))}
	}
	for _, unproven := range [][]string{{runLevel, runLevel}, {`openshift.io/run-level: "0"`, ""}, {runLevel, `openshift.io/run-level: ""`, ""}} {
		p.fix(append(releases(unproven...), "--apply")...).Want(t, 0, "Nothing was changed")
	}
	proven := releases(runLevel, "")
	if f := p.audit(proven...).Find(t, rule.SCCBypassed, ns); f.Severity != finding.Critical || f.Cause.DroppedIn != "2.0.0" {
		t.Errorf("%+v", f)
	}
	p.fix(append(proven, "--apply")...).Want(t, 0, "shipped in 1.0.0, and not in 2.0.0", "1 change made")
}

func TestAnUndoFileThatCannotBeWrittenStopsTheFixAndIsNotOffered(t *testing.T) {
	const ns = "no-undo"
	p := newPlatform(t, ns)
	p.Add("admin", namespace(ns, runLevel))
	p.allocate(ns)
	p.undoFile += "/missing/undo.json"
	out := p.follow(p.audit().Find(t, rule.SCCBypassed, ns))
	out.Want(t, 2, "Nothing was changed.\n")
	if p.level(ns) != "1" {
		t.Error("the label was removed with no undo file")
	}
}

func TestOrphansGoOnlyWhenAskedAndUnusedAndHoldingNoData(t *testing.T) {
	const ns = "orphans"
	p := newPlatform(t, ns)
	old := documents(configMap(ns, "unused", "k: v"),
		"{apiVersion: v1, kind: Secret, metadata: {name: password, namespace: orphans}, stringData: {k: hunter2}}",
		"{apiVersion: v1, kind: ServiceAccount, metadata: {name: used, namespace: orphans, labels: {app: web}}}",
		"{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data, namespace: orphans}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}")
	history := clitest.Tree(t, map[string]string{"1.0/a.yaml": documents(namespace(ns, ""), old), "2.0/a.yaml": namespace(ns, "")})
	p.Add("kubectl", documents(namespace(ns, ""), old, deployment(ns, "serviceAccountName: used,")))
	left := func() (names []string) {
		for _, id := range testenv.Set(t, old).IDs() {
			if p.Read(id) != nil && p.Read(id).Get("metadata", "deletionTimestamp") == nil {
				names = append(names, id.Name)
			}
		}
		return names
	}
	p.fix("--history", history, "--apply").Want(t, 0, "only with --delete-orphans", "Nothing was changed")
	out := p.fix("--history", history, "--apply", "--delete-orphans", "-o", "json").Want(t, 1, "reference-gone", "never deleted")
	if got := left(); !slices.Equal(got, []string{"data", "used"}) || strings.Contains(out.Stdout, "aHVudGVyMg") {
		t.Errorf("left: %v\n%s", got, out.Stdout)
	}
	p.undo().Want(t, 0)
	if got := p.Read(object.ID{Kind: "Secret", Namespace: ns, Name: "password"}).Text("data", "k"); len(left()) != 4 || got != "aHVudGVyMg==" {
		t.Errorf("after the undo: %v, with the value %q", left(), got)
	}
}

func TestAnOrphanStaysIfAClaimWouldGoWithIt(t *testing.T) {
	const ns, claim = "cascade", "spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}"
	p := newPlatform(t, ns)
	old := documents(configMap(ns, "owner", "k: v"), `{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db, namespace: cascade}, spec: {
  persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}, volumeClaimTemplates: [{metadata: {name: data}, `+claim+`}],
  selector: {matchLabels: {app: db}}, template: {metadata: {labels: {app: db}}, spec: {containers: [{name: db, image: "db:1"}]}}}}`)
	history := clitest.Tree(t, map[string]string{"1.0/a.yaml": documents(namespace(ns, ""), old), "2.0/a.yaml": namespace(ns, "")})
	p.Add("kubectl", documents(namespace(ns, ""), old))
	uid := p.Read(object.ID{Kind: "ConfigMap", Namespace: ns, Name: "owner"}).Text("metadata", "uid")
	p.Add("operator", `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data, namespace: cascade,
  ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: owner, uid: "`+uid+`"}]}, `+claim+"}")
	p.fix("--history", history, "--apply", "--delete-orphans").
		Want(t, 0, "would delete a claim", "ConfigMap cascade/owner", "StatefulSet cascade/db", "Nothing was changed")
}

// killAt runs vestige through a proxy that kills it once the server has made its nth write.
func (p *platform) killAt(n int32, args ...string) {
	process := make(chan *os.Process, 1)
	var writes atomic.Int32
	target, _ := url.Parse(p.plane.Config.Host)
	proxy := httputil.NewSingleHostReverseProxy(target)
	var err error
	proxy.Transport, err = rest.TransportFor(clustertest.Through(p.plane.Config, func(r *http.Request, next http.RoundTripper) (*http.Response, error) {
		isLast := clustertest.IsWrite(r) && writes.Add(1) == n
		response, err := next.RoundTrip(r)
		if isLast {
			_ = (<-process).Kill()
		}
		return response, err
	}))
	if err != nil {
		p.t.Fatal(err)
	}
	front := httptest.NewServer(proxy)
	defer front.Close()
	cmd := clitest.Command(p.t, slices.Concat(args, p.flags, []string{"--server", front.URL})...)
	if err := cmd.Start(); err != nil {
		p.t.Fatal(err)
	}
	process <- cmd.Process
	if err := cmd.Wait(); cmd.ProcessState.Exited() {
		p.t.Fatalf("it ended by itself after %d writes: %v", writes.Load(), err)
	}
}

func TestAFixKilledAtAnyWriteIsFinishedByARerunAndUndoneByItsFile(t *testing.T) {
	const ns = "killed"
	p := newPlatform(t, ns)
	history := p.install(
		"4.3", documents(namespace(ns, runLevel), configMap(ns, "app", "old: a, kept: b")),
		"4.4", documents(namespace(ns, ""), configMap(ns, "app", "kept: b")))
	p.allocate(ns)
	app := object.ID{Kind: "ConfigMap", Namespace: ns, Name: "app"}
	p.Set("admin", app, "c", "data", "theirs")
	p.Untrack(app)
	state := func() string {
		return fmt.Sprintf("%s %s %v", p.level(ns), finding.Text(p.Read(app)["data"]), ownership.Applied(p.Read(app), "cluster-version-operator").Paths())
	}
	before := state()
	for n := int32(1); n <= 3; n++ {
		killed := filepath.Join(t.TempDir(), "killed.json")
		p.killAt(n, "fix", "cluster", "--history", history, "--apply", "--undo-file", killed)
		p.undoFile = filepath.Join(t.TempDir(), "rerun.json")
		p.fix("--history", history, "--apply").Want(t, 0)
		if got := state(); !strings.HasPrefix(got, ` {"kept":"b","theirs":"c"} [data.kept metadata.annotations`) {
			t.Fatalf("killed at write %d, then rerun: %s", n, got)
		}
		p.undoFile = killed
		if p.undo().Want(t, 0); state() != before {
			t.Fatalf("killed at write %d, then undone: %s, want %s", n, state(), before)
		}
	}
}

func TestOpenShiftBornIn43IsRepairedAt411(t *testing.T) {
	sources := []string{testenv.Shared(t, "corpus", "openshift"), testenv.Shared(t, "corpus", "openshift-4.11-fc")}
	route := []string{"4.3", "4.4", "4.5", "4.6", "4.7", "4.8", "4.9", "4.10", "4.11.0-fc.3"}
	h, err := source.Open(t.Context(), sources, source.Options{})
	if err != nil {
		t.Fatal(err)
	}
	engine, err := replay.Open(t.Context(), h, scenario.Options{})
	if err != nil {
		t.Fatal(err)
	}
	operations, err := engine.Scenario().Route(route...)
	if err != nil {
		t.Fatal(err)
	}
	upgraded, err := engine.Cluster(t.Context(), operations...)
	if err != nil {
		t.Fatal(err)
	}
	p := platformOn(t, planetest.New(t, controlplane.Options{}), "--history", sources[0], "--history", sources[1])
	p.record(route...)
	for _, kind := range []string{"Namespace", "ServiceAccount", "ClusterRole", "Role", "ClusterRoleBinding", "RoleBinding", "Deployment", "DaemonSet"} {
		for _, id := range upgraded.Objects.IDs() {
			if id.Kind != kind {
				continue
			}
			// Some manifests hold placeholders, or belong to namespaces of operators that the corpus lacks.
			if _, err := p.Create(t.Context(), upgraded.Objects[id], kube.Write{Manager: "cluster-version-operator"}); err == nil && id.IsNamespace() {
				p.allocate(id.Name)
			}
		}
	}
	rules := func(r clitest.Report, id string) (names []string) {
		for _, f := range r.Findings {
			if f.Rule == id && f.Severity.AtLeast(finding.Medium) {
				names = append(names, f.Name)
			}
		}
		return names
	}
	r := p.audit()
	if got := rules(r, rule.PodWillNotStart); !slices.Equal(got, []string{"controller-manager", "cloud-credential-operator"}) {
		t.Errorf("will not start: %v", got)
	}
	if got := rules(r, rule.SCCBypassed); len(got) != 9 {
		t.Errorf("bypassed: %v", got)
	}
	p.fix("--apply").Want(t, 0)
	r = p.audit()
	if got := slices.Concat(rules(r, rule.SCCBypassed), rules(r, rule.PodWillNotStart), rules(r, rule.PodRefused)); len(got) > 0 {
		t.Errorf("still wrong: %v", got)
	}
}
