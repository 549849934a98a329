// Package helmrun takes a release through a seeded sequence of upgrades, failures, rollbacks
// and hand edits, with the real Helm 3 and 4 on a real API server.
package helmrun

import (
	_ "embed"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/vestige-k8s/vestige/internal/cluster/controlplane"
	"github.com/vestige-k8s/vestige/internal/cluster/kube"
	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/testenv"
	"github.com/vestige-k8s/vestige/internal/testenv/clitest"
	"github.com/vestige-k8s/vestige/internal/testenv/clustertest"
)

// Release is the name that every sequence installs, each in a namespace of its own.
const Release = "app"

const versions = 3

//go:embed chart/templates/all.yaml
var template string

const widgets = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.helmrun.example}, spec: {
  group: helmrun.example, scope: Namespaced, names: {kind: Widget, plural: widgets}, versions: [{name: v1, served: true, storage: true,
  schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {
    size: {type: integer, minimum: 0}, pool: {type: string}, mode: {type: string, default: auto}}}}}}}]}}`

// choices lists what each of the chart's values can be.
var choices = map[string][]any{
	"level": {"info", "debug"}, "label": {"", "gold"}, "tag": {1, 2, 3}, "replicas": {1, 2}, "cpu": {"100m", "0.5"}, "pool": {"", "blue", "green"},
	"serviceType": {"ClusterIP", "NodePort"}, "worker": {"", "", "worker", "worker", "jobs"}, "claim": {"", "data", "store"}, "hook": {"", "setup", "migrate"},
	"verbose": {false, true}, "token": {false, true}, "metrics": {false, true}, "account": {false, true}, "udp": {false, false, true},
	"sidecar": {false, true}, "binding": {false, true}, "kept": {false, true},
}

// Count returns how many sequences to run: VESTIGE_SEQUENCES, or else few.
func Count(t testing.TB, few int) int {
	t.Helper()
	text := os.Getenv("VESTIGE_SEQUENCES")
	if text == "" {
		return few
	}
	n, err := strconv.Atoi(text)
	if err != nil {
		t.Fatalf("VESTIGE_SEQUENCES: %v", err)
	}
	return n
}

// Prepare gives a plane the chart's custom kind. It is called once, before any Start.
func Prepare(t testing.TB, plane *controlplane.Plane) {
	t.Helper()
	clustertest.Connect(t, plane.Config).Add("test", widgets)
	clustertest.Eventually(t, "Widgets are served", func() bool { return len(clustertest.Connect(t, plane.Config).Named("widgets.helmrun.example")) > 0 })
}

// Run is one release on its way.
type Run struct {
	Namespace string
	// Helm is the tool in use, helm3 or helm.
	Helm string
	// Pruned means that Helm keeps only the last few records.
	Pruned bool

	t       testing.TB
	plane   *controlplane.Plane
	cluster clustertest.Cluster
	random  *rand.Rand
	charts  string
	log     []string
}

// Start installs the release and takes it through a few steps. A test that fails prints them.
func Start(t testing.TB, plane *controlplane.Plane, seed int) *Run {
	t.Helper()
	r := &Run{Namespace: fmt.Sprint("seed-", seed), t: t, plane: plane, cluster: clustertest.Connect(t, plane.Config), random: rand.New(rand.NewPCG(uint64(seed), 0))}
	r.Helm, r.Pruned = []string{"helm3", "helm"}[seed%2], r.random.IntN(8) == 0
	t.Cleanup(func() {
		if t.Failed() {
			t.Log("\n" + strings.Join(r.log, "\n"))
		}
	})
	files := map[string]string{}
	for v := 1; v <= versions; v++ {
		defaults := map[string]any{"fail": ""}
		for _, key := range slices.Sorted(maps.Keys(choices)) {
			defaults[key] = r.choose(key)
		}
		files[fmt.Sprintf("%d/Chart.yaml", v)] = fmt.Sprintf("{apiVersion: v2, name: app, version: %d.0.0}", v)
		files[fmt.Sprintf("%d/values.yaml", v)], files[fmt.Sprintf("%d/templates/all.yaml", v)] = finding.Text(defaults), template
		r.log = append(r.log, fmt.Sprintf("chart %d: %s", v, finding.Text(defaults)))
	}
	r.charts = clitest.Tree(t, files)
	r.cluster.Add("test", "{apiVersion: v1, kind: Namespace, metadata: {name: "+r.Namespace+"}}")
	if out, ok := r.Do(append([]string{"install", Release, filepath.Join(r.charts, "1")}, r.values()...)...); !ok {
		t.Fatal(out)
	}
	for range 2 + r.random.IntN(3) {
		r.step()
	}
	// Most people get a release going again.
	if r.random.IntN(4) > 0 && r.Stuck() {
		r.Do(append([]string{"upgrade"}, r.Upgrade()...)...)
	}
	return r
}

func (r *Run) choose(key string) any { return choices[key][r.random.IntN(len(choices[key]))] }

func (r *Run) values() (flags []string) {
	keys := slices.Sorted(maps.Keys(choices))
	for range r.random.IntN(4) {
		key := keys[r.random.IntN(len(keys))]
		flags = append(flags, fmt.Sprintf("--set=%s=%v", key, r.choose(key)))
	}
	return flags
}

// Upgrade draws the arguments of a helm upgrade: the release, a chart, values and how to reuse them.
func (r *Run) Upgrade() []string {
	args := append([]string{Release, filepath.Join(r.charts, strconv.Itoa(1+r.random.IntN(versions)))}, r.values()...)
	if reuse := []string{"--reuse-values", "--reset-values", "--reset-then-reuse-values", "", "", ""}[r.random.IntN(6)]; reuse != "" {
		args = append(args, reuse)
	}
	return args
}

// Next draws the arguments of a last upgrade, with the flags that change whether Helm refuses it. Someone may have made one of its objects first.
func (r *Run) Next() []string {
	args := r.Upgrade()
	if r.random.IntN(4) == 0 {
		args = append(args, "--set=account=true")
		if r.Objects()[object.ID{Kind: "ServiceAccount", Namespace: r.Namespace, Name: "runner"}] == nil {
			r.cluster.Add("kubectl-create", "{apiVersion: v1, kind: ServiceAccount, metadata: {name: runner, namespace: "+r.Namespace+"}}")
			r.log = append(r.log, "by hand: ServiceAccount runner")
		}
	}
	switch n := r.random.IntN(12); {
	case n < 2:
		args = append(args, "--set=fail="+[]string{"early", "late"}[n])
	case n < 5:
		args = append(args, "--take-ownership")
	case n < 8 && r.Helm == "helm":
		args = append(args, "--force-conflicts")
	case n == 8 && r.Helm == "helm":
		args = append(args, "--server-side=true")
	}
	return args
}

func (r *Run) step() {
	if r.Helm == "helm3" && r.random.IntN(12) == 0 {
		r.Helm = "helm"
	}
	upgrade := append([]string{"upgrade"}, r.Upgrade()...)
	if r.Pruned {
		upgrade = append(upgrade, "--history-max=2")
	}
	switch n := r.random.IntN(10); {
	case n < 3:
		r.Do(upgrade...)
	case n < 6:
		// No controller makes a Deployment ready, so a wait fails after the writes and the deletions.
		r.Do(append(upgrade, [][]string{{"--set=fail=early"}, {"--set=fail=late"}, {"--wait", "--timeout=1ms"}}[n-3]...)...)
	case n < 8:
		records := r.records()
		r.Do("rollback", Release, records[r.random.IntN(len(records))].Label("version"))
	default:
		r.editByHand()
	}
}

func (r *Run) editByHand() {
	edits := []struct {
		kind, name string
		path       object.Path
		value      any
	}{
		{"Deployment", "web", object.Path{"spec", "template", "spec", "hostPID"}, true},
		{"Deployment", "web", object.Path{"spec", "template", "spec", "containers", "name=web", "image"}, "registry.example/hotfix:1"},
		{"Deployment", "web", object.Path{"spec", "template", "spec", "containers", "name=web", "resources"}, nil},
		{"Deployment", "web", object.Path{"spec", "replicas"}, int64(5)},
		{"ConfigMap", "settings", object.Path{"data", "level"}, "trace"},
		{"ConfigMap", "settings", object.Path{"data", "note"}, "by hand"},
		{"Secret", "login", object.Path{"data", "password"}, "b3RoZXI="},
		{"Service", "web", object.Path{"metadata", "annotations", "note"}, "by hand"},
		{"Widget", "main", object.Path{"spec", "size"}, int64(7)},
		{"Service", "web", nil, nil},
	}
	edit := edits[r.random.IntN(len(edits))]
	r.log = append(r.log, fmt.Sprintf("by hand: %v", edit))
	var err error
	for id, live := range r.Objects() {
		switch {
		case id.Kind != edit.kind || id.Name != edit.name:
		case edit.path == nil:
			err = r.cluster.Delete(r.t.Context(), live, kube.Write{})
		default:
			_, err = r.cluster.Edit(r.t.Context(), live, live.WithAt(edit.path, edit.value), kube.Write{Manager: "kubectl-edit"})
		}
	}
	if err != nil {
		r.t.Fatal(err)
	}
}

// Do runs Helm on the release's namespace, and returns its output and whether it succeeded.
func (r *Run) Do(args ...string) (string, bool) {
	cmd := exec.CommandContext(r.t.Context(), testenv.Binary(r.t, r.Helm), append(args, "--namespace="+r.Namespace)...)
	cmd.Env = []string{"KUBECONFIG=" + r.plane.Kubeconfig, "HOME=" + filepath.Dir(r.plane.Kubeconfig)}
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	r.log = append(r.log, strings.TrimSpace(strings.ReplaceAll(fmt.Sprint(r.Helm, " ", strings.Join(args, " "), "  ", finding.Clip(stderr.String(), 200)), r.charts, "")))
	if err != nil {
		return stderr.String(), false
	}
	return string(out), true
}
