package verify

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"k8s.io/client-go/discovery"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/kubeapi"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/replay"
	"github.com/vestige-k8s/vestige/internal/sim/scenario"
	"github.com/vestige-k8s/vestige/internal/testenv"
	"github.com/vestige-k8s/vestige/internal/testenv/helmtest"
	"github.com/vestige-k8s/vestige/internal/testenv/planetest"
)

// shared starts its server for the first test that needs it.
var shared = &Verifier{Progress: io.Discard}

func TestMain(m *testing.M) {
	code := m.Run()
	if err := shared.Close(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

func verifier(t *testing.T) *Verifier {
	t.Helper()
	shared.Binaries = planetest.Binaries(t)
	return shared
}

// verified replays, lets the test falsify the report, and verifies it.
func verified(t *testing.T, engine *replay.Engine, falsify func(*finding.Report)) []finding.Finding {
	t.Helper()
	report, err := engine.Report(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	if falsify != nil {
		falsify(report)
	}
	if err := verifier(t).Verify(t.Context(), engine, report); err != nil {
		t.Fatal(err)
	}
	return report.Findings
}

func requireConfirmed(t *testing.T, findings []finding.Finding) {
	t.Helper()
	for _, f := range findings {
		if f.Verified == nil || !f.Verified.Confirmed && (!f.FromHopRule() || !f.Verified.Skipped) {
			t.Errorf("%s %s %s: %+v", f.Type, f.ID, f.Path, f.Verified)
		}
	}
}

func TestHelmConfirmsEachScenario(t *testing.T) {
	for _, s := range helmtest.Scenarios(t) {
		t.Run(s.Name, func(t *testing.T) {
			findings := verified(t, s.Engine(t), nil)
			if len(findings) != len(s.Findings) {
				t.Fatalf("got %d findings, want %d", len(findings), len(s.Findings))
			}
			if s.ModelOnly == "" {
				requireConfirmed(t, findings)
			} else if len(findings) > 0 && !slices.ContainsFunc(findings, func(f finding.Finding) bool { return strings.Contains(f.Verified.Note, "could not be run") }) {
				t.Errorf("no finding says that its route could not be run: %+v", findings[0].Verified)
			}
		})
	}
}

const plainReleases = `
options: {appliers: [kubectl, "3=raw-ssa:operator"], paths: [chain], born: ["1"]}
-- 1/a.yaml --
{apiVersion: v1, kind: ConfigMap, metadata: {name: dropped}}
---
{apiVersion: v1, kind: Secret, metadata: {name: retyped}, type: example.com/old}
-- 2,3/a.yaml --
{apiVersion: v1, kind: Secret, metadata: {name: retyped}, type: example.com/new}
-- 1,2/b.yaml --
{apiVersion: v1, kind: ConfigMap, metadata: {name: trimmed}, data: {old: x, kept: x}}
-- 3/b.yaml --
{apiVersion: v1, kind: ConfigMap, metadata: {name: trimmed}, data: {kept: x}}
`

func TestOtherAppliersGoOnPastARefusal(t *testing.T) {
	findings := verified(t, helmtest.Parse(t, "plain", plainReleases).Engine(t), nil)
	if len(findings) != 3 {
		t.Fatalf("got %d findings, want a refusal, an orphan and a field", len(findings))
	}
	requireConfirmed(t, findings)
}

func TestRefusalsBySchemaAndAllocatorAreTheRealServers(t *testing.T) {
	findings := verified(t, helmtest.Parse(t, "plain", `
options: {appliers: [ssa, 2=kubectl]}
-- 1,2/crd.yaml --
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Cluster
  names: {kind: Widget, plural: widgets}
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          size: {type: integer, x-kubernetes-validations: [{rule: self >= oldSelf}]}
          source:
            type: object
            properties: {git: {type: string}, oci: {type: string}}
            x-kubernetes-validations: [{rule: has(self.git) != has(self.oci)}]
          target:
            type: object
            properties: {url: {type: string}, name: {type: string}}
            oneOf: [{required: [url]}, {required: [name]}]
-- 1/a.yaml --
{apiVersion: v1, kind: List, items: [
  {apiVersion: example.com/v1, kind: Widget, metadata: {name: shrinks}, size: 2},
  {apiVersion: example.com/v1, kind: Widget, metadata: {name: grows}, size: 2},
  {apiVersion: example.com/v1, kind: Widget, metadata: {name: two-sources}, source: {git: a}},
  {apiVersion: example.com/v1, kind: Widget, metadata: {name: two-targets}, target: {url: a}},
  {apiVersion: v1, kind: Service, metadata: {name: old}, spec: {clusterIP: 10.0.0.10, ports: [port: 53]}}]}
-- 2/a.yaml --
{apiVersion: v1, kind: List, items: [
  {apiVersion: example.com/v1, kind: Widget, metadata: {name: shrinks}, size: 1},
  {apiVersion: example.com/v1, kind: Widget, metadata: {name: grows}, size: 3},
  {apiVersion: example.com/v1, kind: Widget, metadata: {name: two-sources}, source: {oci: a}},
  {apiVersion: example.com/v1, kind: Widget, metadata: {name: two-targets}, target: {name: a}},
  {apiVersion: v1, kind: Service, metadata: {name: new}, spec: {clusterIP: 10.0.0.10, ports: [port: 53]}}]}
`).Engine(t), nil)
	var blocked []string
	for _, f := range findings {
		if f.Type == finding.UpgradeBlocked {
			blocked = append(blocked, f.Name)
		}
	}
	if want := []string{"new", "shrinks", "two-sources", "two-targets"}; !slices.Equal(blocked, want) {
		t.Errorf("got %q, want %q", blocked, want)
	}
	requireConfirmed(t, findings)
}

func TestAnObjectThatCannotBeRunLeavesTheOthers(t *testing.T) {
	const removed = "-- 1/c.yaml --\n{apiVersion: policy/v1beta1, kind: PodDisruptionBudget, metadata: {name: old}}"
	findings := verified(t, helmtest.Parse(t, "plain", plainReleases+removed).Engine(t), nil)
	for _, f := range findings {
		if old := f.Name == "old"; f.Verified.Confirmed == old || old && !strings.Contains(f.Verified.Note, "no matches for kind") {
			t.Errorf("%s: %+v", f.ID, f.Verified)
		}
	}
	if len(findings) != 4 {
		t.Errorf("got %d findings, want 4", len(findings))
	}
}

func TestFalseFindingsAreNotConfirmed(t *testing.T) {
	id := func(kind, name string) object.ID { return object.ID{Kind: kind, Namespace: "example", Name: name} }
	trimmed := id("ConfigMap", "trimmed")
	claims := map[string]finding.Finding{
		"both clusters have the object":                  {Type: finding.Orphan, ID: trimmed},
		"a fresh install lacks the object":               {Type: finding.MissingObject, ID: id("ConfigMap", "dropped")},
		"both clusters have the same value":              {Type: finding.LeftoverField, ID: trimmed, Path: object.Path{"data", "kept"}, Value: "x"},
		"with another value":                             {Type: finding.LeftoverField, ID: trimmed, Path: object.Path{"data", "old"}, Value: "y"},
		"accepted the upgrade":                           {Type: finding.UpgradeBlocked, ID: trimmed, At: "2"},
		"did not delete it":                              {Type: finding.DataLoss, ID: trimmed, At: "2"},
		"another reason: (the message is about a Secret": {Type: finding.UpgradeBlocked, ID: id("Secret", "retyped"), At: "2", Path: object.Path{"stringData"}},
	}
	findings := verified(t, helmtest.Parse(t, "plain", plainReleases).Engine(t), func(report *finding.Report) {
		report.Findings = nil
		for note, f := range claims {
			f.Key, f.Via = note, []string{"1", "2", "3"}
			report.Findings = append(report.Findings, f)
		}
	})
	for _, f := range findings {
		if f.Verified.Confirmed || !strings.Contains(f.Verified.Note, f.Key) {
			t.Errorf("got %+v, want a note with %q", f.Verified, f.Key)
		}
	}
}

func TestAWebhookURLIsNeverCalled(t *testing.T) {
	findings := verified(t, helmtest.Parse(t, "webhook", `
-- 1/crd.yaml --
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Cluster
  names: {kind: Widget, plural: widgets}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
  conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {url: "https://webhook.invalid"}}}
-- 2/a.yaml --
{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}
`).Engine(t), nil)
	if len(findings) != 1 || !strings.Contains(findings[0].Verified.Note, "conversion webhook with a URL") {
		t.Errorf("got %+v", findings)
	}
}

func TestCancellingStopsTheRoutes(t *testing.T) {
	engine := helmtest.Parse(t, "plain", plainReleases).Engine(t)
	report, err := engine.Report(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := verifier(t).Verify(ctx, engine, report); !errors.Is(err, context.Canceled) || report.Findings[0].Verified != nil {
		t.Errorf("got %v and %+v", err, report.Findings[0].Verified)
	}
}

func TestServedAPIsAreTheRealServers(t *testing.T) {
	v := verifier(t)
	if err := v.start(t.Context()); err != nil {
		t.Fatal(err)
	}
	client := discovery.NewDiscoveryClientForConfigOrDie(v.plane.Config)
	version, versionErr := client.ServerVersion()
	_, lists, listErr := client.ServerGroupsAndResources()
	if err := errors.Join(versionErr, listErr); err != nil {
		t.Fatal(err)
	}
	var served []string
	for _, list := range lists {
		for _, r := range list.APIResources {
			if !strings.Contains(r.Name, "/") && !strings.HasPrefix(list.GroupVersion, "example.com/") {
				served = append(served, list.GroupVersion, list.GroupVersion+"/"+r.Kind)
			}
		}
	}
	slices.Sort(served)
	minor, err := kubeapi.Minor(version.GitVersion)
	if want, got := slices.Compact(served), kubeapi.Served(minor); err != nil || !slices.Equal(got, want) {
		t.Errorf("%s: %v\ngot  %q\nwant %q", version, err, got, want)
	}
}

// The recorded scenarios take minutes, so by default only every eighth runs.
func TestRecordedScenariosAreConfirmed(t *testing.T) {
	recordings := testenv.UpgradeScenarios(t)
	for i, path := range recordings {
		if i%8 != 0 && os.Getenv("VESTIGE_VERIFY_ALL") == "" {
			continue
		}
		t.Run(filepath.Base(filepath.Dir(path)), func(t *testing.T) {
			var recorded struct{ Appliers map[string]string }
			data, err := os.ReadFile(path)
			if err == nil {
				err = json.Unmarshal(data, &recorded)
			}
			if err != nil {
				t.Fatal(err)
			}
			options := scenario.Options{Paths: []string{"chain"}, Namespace: "app", ReleaseName: "app"}
			for release, name := range recorded.Appliers {
				options.Appliers = append(options.Appliers, release+"="+name)
			}
			requireConfirmed(t, verified(t, helmtest.Open(t, filepath.Join(filepath.Dir(path), "releases"), options), nil))
		})
	}
}

func TestFindBinaries(t *testing.T) {
	folder := func(dir string, names ...string) string {
		for _, name := range names {
			if err := errors.Join(os.MkdirAll(dir, 0o700), os.WriteFile(filepath.Join(dir, name), nil, 0o700)); err != nil {
				t.Fatal(err)
			}
		}
		return dir
	}
	whole := func() string { return folder(t.TempDir(), "kube-apiserver", "etcd") }
	flag, assets, path, clone, half := whole(), whole(), whole(), t.TempDir(), folder(t.TempDir(), "etcd")
	tools := folder(filepath.Join(clone, ".tools", "bin"), "kube-apiserver", "etcd")
	for name, test := range map[string]struct{ flag, assets, path, cwd, want string }{
		"the flag first":        {flag, assets, path, clone, flag},
		"then the variable":     {"", assets, path, clone, assets},
		"then PATH":             {"", half, path, clone, path},
		"then the clone's":      {"", "", half, clone, tools},
		"a wrong flag is final": {half, assets, path, clone, ""},
		"nowhere":               {"", "", half, half, ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Setenv("KUBEBUILDER_ASSETS", test.assets)
			t.Setenv("PATH", test.path)
			t.Chdir(test.cwd)
			got, err := FindBinaries(test.flag)
			if test.want == "" && (err == nil || !strings.Contains(err.Error(), "setup-envtest")) || test.want != "" && filepath.Dir(got.APIServer) != test.want {
				t.Errorf("got %v, %v; want %q", got, err, test.want)
			}
		})
	}
}
