package explain_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/vestige-k8s/vestige/internal/cluster/remote"
	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/manifest/edit"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver"
	"github.com/vestige-k8s/vestige/internal/sim/applier"
	"github.com/vestige-k8s/vestige/internal/sim/replay"
	"github.com/vestige-k8s/vestige/internal/sim/scenario"
	"github.com/vestige-k8s/vestige/internal/testenv"
	"github.com/vestige-k8s/vestige/internal/testenv/histgen"
	"github.com/vestige-k8s/vestige/internal/testenv/planetest"
)

var plane planetest.Shared

func TestMain(m *testing.M) { os.Exit(plane.Run(m)) }

func replayed(t *testing.T, h histgen.History) (*replay.Engine, []finding.Finding) {
	t.Helper()
	engine, err := replay.Open(t.Context(), h.Plain(t), scenario.Options{Appliers: h.Appliers(), Paths: []string{"chain"}, Born: []string{h.Releases[0].Name}})
	if err != nil {
		t.Fatal(err)
	}
	report, err := engine.Report(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return engine, report.Findings
}

const (
	deployment = "apiVersion: apps/v1, kind: Deployment, spec: {selector: {matchLabels: {app: a}}, "
	pod        = deployment + "template: {metadata: {labels: {app: a}}, spec: {%s}}}"
	account    = deployment + "template: {metadata: {labels: {app: a}}, spec: {containers: [{name: a, image: 'a:1'}], %s}}}"
	strategy   = deployment + "template: {metadata: {labels: {app: a}}, spec: {containers: [{name: a, image: 'a:1'}]}}, %s}"
	container  = deployment + "template: {metadata: {labels: {app: a}}, spec: {containers: [{name: a, image: 'a:1', %s}]}}}"
	configMap  = "apiVersion: v1, kind: ConfigMap, %s"
	service    = "apiVersion: v1, kind: Service, spec: {selector: {app: a}, %s}"
)

// TestCausesAndFixes also runs each patch command with the real kubectl, on an object that really went through the history.
func TestCausesAndFixes(t *testing.T) {
	for i, tc := range []struct{ name, tools, object, before, after, why, fix string }{
		{"sticky pull policy", "kubectl kubectl", pod, "containers: [{name: a, image: a}]", "containers: [{name: a, image: 'a:1'}]", "from the image's tag", `imagePullPolicy to "IfNotPresent"`},
		{"sticky policy types", "ssa ssa", "apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, spec: {%s}", "ingress: [{}]", "egress: [{}]", "policyTypes from the rules", `to ["Ingress","Egress"]`},
		{"service account alias", "kubectl kubectl", account, "serviceAccountName: admin", "", "old alias", `serviceAccountName to "default"`},
		{"stringData under kubectl", "kubectl kubectl", "apiVersion: v1, kind: Secret, stringData: {%s}", "a: b, c: d", "a: b", "moves stringData", "Set data.c to null"},
		{"stringData under apply", "ssa ssa", "apiVersion: v1, kind: Secret, stringData: {%s}", "a: b, c: d", "a: b", "moves stringData", "No manifest change"},
		{"one port for two protocols", "kubectl kubectl", service, "ports: [{name: a, port: 53, protocol: UDP}]", "ports: [{name: a, port: 53, protocol: UDP}, {name: b, port: 53, protocol: TCP}]", "apart by port alone", "No manifest change"},
		{"repeated variable", "kubectl kubectl", container, "env: [{name: A, value: a}, {name: A, value: a}]", "env: [{name: A, value: a}]", "apart by name alone", "a second time"},
		{"headless Service", "replace replace", service, "clusterIP: None, ports: [port: 80]", "ports: [port: 80]", "keeps a Service's clusterIP", "delete the object"},
		{"written by another tool", "ssa kubectl", configMap, "data: {a: b, c: d}", "data: {a: b}", "another tool wrote", "Set data.c to null"},
		{"key of another manager", "ssa:old ssa:new", configMap, "data: {a: b, c: d}", "data: {a: b}", `owned by "old"`, "No manifest change"},
		{"text of another manager", "kubectl raw-ssa:operator", container, "workingDir: /srv", "", `owned by "kubectl-client-side-apply"`, "workingDir to null"},
		{"item of another manager", "ssa:old ssa:new", container, "env: [{name: A}, {name: B}]", "env: [{name: A}]", `owned by "old"`, "No manifest change"},
		{"default beside Recreate", "ssa ssa", strategy, "", "strategy: {type: Recreate}", "keeps defaults", "before the upgrade"},
		{"second probe handler", "ssa kubectl", container, "livenessProbe: {httpGet: {port: 80}}", "livenessProbe: {tcpSocket: {port: 80}}", "old field beside", "httpGet to null"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			var h histgen.History
			for j, fields := range []string{tc.before, tc.after} {
				o := testenv.Object(t, fmt.Sprintf("{metadata: {name: case%d, namespace: default}, "+tc.object+"}", i, fields))
				h.Releases = append(h.Releases, histgen.Release{Name: fmt.Sprint(j + 1), Applier: strings.Fields(tc.tools)[j], Objects: []object.Object{o}})
			}
			engine, findings := replayed(t, h)
			if len(findings) == 0 {
				t.Fatal("no finding")
			}
			f := findings[0]
			if !strings.Contains(f.Cause.Why, tc.why) || !strings.Contains(f.Fix.Summary, tc.fix) {
				t.Fatalf("%s: got %q and %q", f.Path, f.Cause.Why, f.Fix.Summary)
			}
			if f.Fix.Command == "" && !strings.Contains(tc.fix, "second time") {
				t.Fatalf("%s: no command", f.Path)
			}
			if f.Fix.Command != "" {
				commandRepairs(t, engine, f)
			}
		})
	}
}

func commandRepairs(t *testing.T, engine *replay.Engine, f finding.Finding) {
	t.Helper()
	p := plane.Get(t)
	api, err := remote.New(t.Context(), p.Config)
	if err != nil {
		t.Fatal(err)
	}
	apply := func(release string) error {
		op, _ := engine.Scenario().Find(release)
		_, err := op.Tool.Apply(api, applier.Step{ID: f.ID, Manifests: engine.Shipped(op)[f.ID]})
		return err
	}
	if err := apply("1"); err != nil {
		t.Fatal(err)
	}
	if err := apply("2"); (err != nil) != (f.Type == finding.UpgradeBlocked) {
		t.Fatalf("%s, but the real server says: %v", f.Type, err)
	}
	shell := exec.CommandContext(t.Context(), "/bin/sh", "-c", f.Fix.Command)
	shell.Env = []string{"KUBECONFIG=" + p.Kubeconfig, "HOME=" + t.TempDir(), "PATH=" + filepath.Dir(testenv.Binary(t, "kubectl"))}
	if output, err := shell.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", f.Fix.Command, err, output)
	}
	if err := apply("2"); err != nil {
		t.Fatal(err)
	}
	fresh, err := engine.Cluster(t.Context(), engine.Scenario().Operations.Last())
	if err != nil {
		t.Fatal(err)
	}
	want := fresh.Objects[f.ID]
	got, err := api.Do(apiserver.Request{Verb: apiserver.Get, ID: f.ID})
	if left := object.Diff(planetest.Comparable(got, want), want.Content(), nil); err != nil || len(left) > 0 {
		t.Errorf("after %s: %v, %v", f.Fix.Command, left, err)
	}
}

func TestEveryEditEndsItsFinding(t *testing.T) {
	edits := 0
	for seed := range uint64(200) {
		h := histgen.Generate(seed, histgen.Options{Appliers: []string{"kubectl", "ssa", "ssa:installer", "raw-ssa:operator", "replace"}})
		_, findings := replayed(t, h)
		target := h.Releases[len(h.Releases)-1]
		for _, f := range findings {
			if f.Cause.Why == "" || f.Fix.Summary == "" {
				t.Errorf("seed %d: %s %s has no cause or no fix", seed, f.ID, f.Path)
			}
			if f.Fix.Edit == nil || f.At != "" && f.At != target.Name {
				continue
			}
			edits++
			// The fix ships as one more release, or for a refused hop in place of the release.
			fixed, next := h, target
			next.Objects = slices.Clone(target.Objects)
			i := slices.IndexFunc(next.Objects, func(o object.Object) bool { return o.ID() == f.ID })
			next.Objects[i] = edit.With(next.Objects[i], f.Fix.Edit.Path, f.Fix.Edit.Value)
			if fixed.Releases = slices.Clone(h.Releases); f.At == "" {
				next.Name, fixed.Releases = "9.0.0", append(fixed.Releases, target)
			}
			fixed.Releases[len(fixed.Releases)-1] = next
			_, after := replayed(t, fixed)
			if slices.ContainsFunc(after, func(other finding.Finding) bool {
				return other.ID == f.ID && (other.At == next.Name || other.At == "" && slices.Equal(other.Path, f.Path))
			}) {
				t.Errorf("seed %d: %s %s: %q does not repair it", seed, f.ID, f.Path, f.Fix.Summary)
			}
		}
	}
	if edits < 20 {
		t.Errorf("only %d edits were tried", edits)
	}
}
