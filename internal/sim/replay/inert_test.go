package replay

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/sim/scenario"
	"github.com/vestige-k8s/vestige/internal/source"
)

func TestAJobThatHasRunBreaksNothing(t *testing.T) {
	const account = "apiVersion: v1\nkind: ServiceAccount\nmetadata: {name: setup, annotations: {helm.sh/hook: 'pre-install,pre-upgrade', helm.sh/hook-delete-policy: hook-succeeded}}\n---\n"
	job := func(hook, image string) string {
		return account + "apiVersion: batch/v1\nkind: Job\nmetadata: {name: setup, annotations: {helm.sh/hook: " + hook + "}}\n" +
			"spec: {template: {spec: {serviceAccountName: setup, restartPolicy: Never, containers: [{name: c, image: '" + image + "'}]}}}"
	}
	for _, hook := range []string{"pre-install", "pre-upgrade"} {
		f := only(t, replayChart(t, job(hook, "setup:1"), job(hook, "setup:2")))
		if f.Severity != finding.Low || len(f.Consequences) > 0 {
			t.Errorf("%s: %s is %s, with %+v", hook, f.Type, f.Severity, f.Consequences)
		}
	}
}

func TestAJobThatMakesWayDoesNotFailTheRun(t *testing.T) {
	for name, c := range map[string]struct {
		metadata, spec, applier string
		want                    finding.Severity
	}{
		"an ordinary one":                  {"name: a", "", "kubectl", finding.High},
		"one that expires soon":            {"name: a", "ttlSecondsAfterFinished: 60,", "helm3", finding.Low},
		"one that expires late":            {"name: a", "ttlSecondsAfterFinished: 604800,", "helm3", finding.High},
		"one that is put back":             {"name: a", "ttlSecondsAfterFinished: 60,", "cvo", finding.High},
		"an Argo CD hook":                  {"name: a, annotations: {argocd.argoproj.io/hook: PreSync}", "", "kubectl", finding.Low},
		"one that Flux forces":             {"name: a, annotations: {kustomize.toolkit.fluxcd.io/force: Enabled}", "", "ssa", finding.Low},
		"a Helm hook, where a tool prunes": {"name: a, annotations: {helm.sh/hook: pre-upgrade}", "", "ssa", finding.Low},
		"a mark that Helm does not read":   {"name: a, annotations: {kustomize.toolkit.fluxcd.io/force: Enabled}", "", "helm3", finding.High},
		"one with a name of its own":       {"generateName: a-", "", "replace", ""},
	} {
		job := func(image string) string {
			return "{apiVersion: batch/v1, kind: Job, metadata: {" + c.metadata + "}, spec: {" + c.spec + " template: {spec: {containers: [{name: c, image: '" + image + "'}]}}}}"
		}
		var got finding.Severity
		if report := run(t, plainHistory(t, job("a:1"), job("a:2")), scenario.Options{Appliers: []string{c.applier}, Prune: c.applier == "ssa"}); len(report.Findings) > 0 {
			got = only(t, report).Severity
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestRulesThatAggregationOverwritesGrantNothing(t *testing.T) {
	const role = "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: a}, roleRef: {kind: ClusterRole, name: a}, subjects: [{kind: User, name: a}]}\n---\n" +
		"apiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRole\nmetadata: {name: a}\n"
	h := plainHistory(t, role+"rules: [{apiGroups: [''], resources: [pods], verbs: [get]}]", role+"aggregationRule: {clusterRoleSelectors: [matchLabels: {a: b}]}")
	if f := only(t, run(t, h, scenario.Options{Appliers: []string{"cvo"}})); f.Severity != finding.Low {
		t.Errorf("got %s, with %+v", f.Severity, f.Consequences)
	}
}

func TestATargetThatNoInstallAcceptsIsAFinding(t *testing.T) {
	const prefix = "even a fresh install is refused: "
	for want, target := range map[string]string{
		"": selecting("a"),
		"test.yaml:14: " + prefix + "spec.template.spec.containers[0].volumeMounts[0].name: Not found": deployment("a", "web:1", "  volumeMounts: [{name: v, mountPath: /v}]"),
		prefix + "spec.selector: Required value":                                                       strings.Replace(selecting("a"), "selector:", "unused:", 1),
		prefix + "Kubernetes 1.25 does not serve it as batch/v1beta1":                                  "{apiVersion: batch/v1beta1, kind: CronJob, metadata: {name: a}}",
	} {
		for _, h := range []*history.History{plainHistory(t, namespace(""), target), plainHistory(t, target)} {
			var got []string
			for _, f := range run(t, h, scenario.Options{KubeVersions: []string{"1.25"}}).Findings {
				if f.Type == "install-blocked" {
					got = append(got, f.Location.String()+": "+f.Message)
				}
			}
			if len(got) != min(len(want), 1) || !strings.Contains(strings.Join(got, ""), want) {
				t.Errorf("with %d releases: got %q, want %q", len(h.Releases), got, want)
			}
		}
	}
}

func TestAnOrphanPolicyCountsForWhatItAdds(t *testing.T) {
	policy := func(name, spec string) string {
		return "apiVersion: networking.k8s.io/v1\nkind: NetworkPolicy\nmetadata: {name: " + name + "}\nspec: {" + spec + "}"
	}
	const all, web, open = "podSelector: {}", "podSelector: {matchLabels: {app: web}}", ", ingress: [{ports: [{port: 80}]}]"
	for name, c := range map[string]struct {
		before, after string
		want          finding.Severity
	}{
		"a renamed denial":          {all, all, finding.Low},
		"a renamed allowance":       {web + open, web + open, finding.Low},
		"a widened denial":          {web, all, finding.Low},
		"a narrowed denial":         {all, web, finding.High},
		"an allowance that is gone": {web + open, all, finding.Medium},
	} {
		if f := only(t, run(t, plainHistory(t, policy("old", c.before), policy("new", c.after)), scenario.Options{})); f.Severity != c.want {
			t.Errorf("%s: got %s, want %s", name, f.Severity, c.want)
		}
	}
}

func TestEachTemplateFailureIsAFinding(t *testing.T) {
	failing := func(why string) string {
		return `{{ if .Release.IsUpgrade }}{{ fail "` + why + `" }}{{ end }}` + "\n" + namespace("")
	}
	report := replayChart(t, namespace(""), failing("no password"), "# moved\n"+failing("no password"), failing("no licence"))
	const blocked = "upgrade-blocked Release example/app at "
	sameSet(t, lines(report), []string{blocked + "2.0.0 born 1.0.0,2.0.0", blocked + "4.0.0 born 1.0.0,2.0.0,3.0.0"})
}

func TestAFailedDownloadInCRDsIsUnread(t *testing.T) {
	root := t.TempDir()
	files := "-- Chart.yaml --\n{apiVersion: v2, name: app, version: 1.0.0}\n-- crds/a.yaml --\n404: Not Found\n-- templates/a.yaml --\n" + namespace("")
	if err := txtar.Write(txtar.Parse([]byte(files)), root); err != nil {
		t.Fatal(err)
	}
	if unread := run(t, open(t, source.Options{}, root), scenario.Options{}).Unread; len(unread) != 1 || !strings.Contains(unread[0].What, "crds/a.yaml") {
		t.Errorf("unread: %v", unread)
	}
}

func TestAnImpossibleNamespaceIsRefused(t *testing.T) {
	if _, err := Open(t.Context(), plainHistory(t, namespace("")), scenario.Options{Namespace: "My Shop"}); err == nil {
		t.Error("got no error")
	}
}

// replayChart replays a chart with one template, in releases 1.0.0, 2.0.0 and so on.
func replayChart(t *testing.T, templates ...string) *finding.Report {
	t.Helper()
	root := t.TempDir()
	for i, template := range templates {
		version := fmt.Sprintf("%d.0.0", i+1)
		if err := os.MkdirAll(filepath.Join(root, version, "templates"), 0o700); err != nil {
			t.Fatal(err)
		}
		for name, text := range map[string]string{"Chart.yaml": "apiVersion: v2\nname: app\nversion: " + version, "templates/all.yaml": template} {
			if err := os.WriteFile(filepath.Join(root, version, name), []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
		}
	}
	return run(t, open(t, source.Options{}, root), scenario.Options{})
}
