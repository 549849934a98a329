package replay

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/vestige-k8s/vestige/internal/finding"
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
		if f := only(t, run(t, plainHistory(t, policy("old", c.before), policy("new", c.after)), Options{})); f.Severity != c.want {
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

func TestAnImpossibleNamespaceIsRefused(t *testing.T) {
	if _, err := New(plainHistory(t, namespace("")), Options{Namespace: "My Shop"}); err == nil {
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
	return run(t, open(t, source.Options{}, root), Options{})
}
