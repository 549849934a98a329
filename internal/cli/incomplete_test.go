package cli_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/report"
	"github.com/vestige-k8s/vestige/internal/testenv/clitest"
)

const (
	shopNamespace = "{apiVersion: v1, kind: Namespace, metadata: {name: shop}}\n"
	shopSettings  = "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}"
	shopTemplate  = "{apiVersion: template.openshift.io/v1, kind: Template, metadata: {name: t}, objects: [" + shopSettings + "]}"
	notFound      = "404: Not Found\n"
)

// historyWith returns two equal releases, and one more file.
func historyWith(t *testing.T, name, text string) string {
	t.Helper()
	return clitest.Tree(t, map[string]string{"1.0.0/ns.yaml": shopNamespace, "2.0.0/ns.yaml": shopNamespace, name: text})
}

func TestFilesThatMayHoldObjectsAreUnread(t *testing.T) {
	for _, test := range []struct{ file, text, why string }{
		{"a.yaml", notFound, "error message"},
		{"a.yaml", "\xef\xbb\xbf404: Not Found\r\n", "error message"},
		{"a.yaml", "Not Found", "error message"},
		{"a.yaml", "Error: failed to download: no such chart", "error message"},
		{"a.yaml", "<!DOCTYPE html>\n<style>a { color: red }</style>\n", "error message"},
		{"a.json", `{"message": "Not Found", "documentation_url": "x", "status": "404"}`, "error message"},
		{"a.yaml", "apiVersion: ENC[a]\nkind: ENC[b]\nmetadata:\n  name: ENC[c]\nsops: {}", "encrypted"},
		{"a.yaml", "data: ENC[a]\nsops: {version: 3}", "encrypted"},
		{"a.yaml", "$ANSIBLE_VAULT;1.1;AES256\n6162\n", "encrypted"},
		{"a.yaml", "\x00GITCRYPT\x00\xff", "encrypted"},
		{"a.yaml.gpg", "x", "encrypted"},
		{"a.yaml", "web: {settings: " + shopSettings + "}", "nested"},
		{"a.yaml", shopTemplate, "oc process"},
		{"a.yaml.tmpl", shopSettings, "not been rendered"},
		{"a.jsonnet", shopSettings, "not been rendered"},
	} {
		t.Run(test.text, func(t *testing.T) {
			clitest.Run(t, "", "replay", historyWith(t, "2.0.0/"+test.file, test.text)).Want(t, 2, "Incomplete", "2.0.0/"+test.file)
			out := clitest.Run(t, "", "replay", historyWith(t, "1.0.0/"+test.file, test.text), "--fail-on=critical", "-o", "json")
			out.Want(t, 0, "Not read, last in release 1.0.0: "+test.file, test.why)
		})
	}
}

func TestOtherToolsFilesRaiseNoAlarm(t *testing.T) {
	for file, text := range map[string]string{
		"README.md":          shopSettings,
		"values-prod.yaml":   "extraObjects: [" + shopSettings + "]",
		"settings.yaml":      "message: hello\nreplicas: 2",
		"secrets.yaml":       "password: ENC[a]\nsops: {version: 3}",
		"pipeline.yml":       "jobs: {test: {steps: [{run: make}]}}",
		"tsconfig.json":      "{\n// a comment\n\"a\": [1,]]\n}",
		"skaffold.yaml":      "apiVersion: skaffold/v4\nkind: Config\nextra: " + shopSettings,
		"nginx.conf.tmpl":    "listen {{ .Port }};",
		"ns.yaml.tmpl":       shopNamespace,
		"old.yaml.bak":       shopSettings,
		"placeholder.yaml":   "",
		"commented-out.yaml": "# nothing for now\n",
	} {
		t.Run(file, func(t *testing.T) {
			clitest.Run(t, "", "replay", historyWith(t, "2.0.0/"+file, text)).Want(t, 0, "Passed")
		})
	}
}

func TestAManifestThatBecameEmptyIsUnread(t *testing.T) {
	history := clitest.Tree(t, map[string]string{
		"1.0.0/ns.yaml": shopNamespace, "1.0.0/a.yaml": shopSettings, "2.0.0/ns.yaml": shopNamespace, "2.0.0/a.yaml": "",
	})
	clitest.Run(t, "", "replay", history, "--fail-on=critical").Want(t, 2, "2.0.0/a.yaml")
}

func TestUnrenderedTemplateIsNotTakenForJSON(t *testing.T) {
	history := historyWith(t, "2.0.0/a.yaml", "{{- if .Values.on }}\n"+shopSettings+"\n{{- end }}\n")
	clitest.Run(t, "", "replay", history).Want(t, 2, "a.yaml:1: it is a template")
}

func TestIncompleteInEveryFormatAndWhenSaved(t *testing.T) {
	history := historyWith(t, "2.0.0/vendored.yaml", notFound)
	saved := clitest.Run(t, "", "replay", history, "-o", "json").Want(t, 2).Stdout
	accepted := clitest.Run(t, "", "replay", history, "-o", "json", "--allow-incomplete").Want(t, 0).Stdout
	for format, says := range map[report.Format]string{
		report.Text: "Incomplete", report.JSON: `"unread": [`, report.Markdown: "Incomplete",
		report.SARIF: `"executionSuccessful": false`, report.HTML: `class="verdict incomplete"`,
	} {
		output := "--output=" + string(format)
		clitest.Run(t, saved, "report", "-", output).Want(t, 2, says, "vendored.yaml")
		clitest.Run(t, saved, "report", "-", output, "--allow-incomplete").Want(t, 0, "vendored.yaml")
		clitest.Run(t, accepted, "report", "-", output).Want(t, 0, "vendored.yaml")
		clitest.Run(t, accepted, "report", "-", output, "--allow-incomplete=false").Want(t, 2, says)
	}
	config := clitest.Tree(t, map[string]string{"vestige.yaml": "allowIncomplete: true"})
	clitest.Run(t, "", "replay", history, "--config", filepath.Join(config, "vestige.yaml")).Want(t, 0, "Incomplete")
}

// withOrphan is a history with a finding and an unread file.
func withOrphan(t *testing.T) string {
	t.Helper()
	return clitest.Tree(t, map[string]string{
		"1.0.0/ns.yaml": shopNamespace, "1.0.0/old.yaml": shopSettings, "2.0.0/ns.yaml": shopNamespace, "2.0.0/vendored.yaml": notFound,
	})
}

func TestAFindingComesBeforeWhatIsUnread(t *testing.T) {
	history := withOrphan(t)
	clitest.Run(t, "", "replay", history, "--fail-on=info").Want(t, 1, "Failed", "vendored.yaml")
	clitest.Run(t, "", "replay", history, "--fail-on=info", "--allow-incomplete").Want(t, 1)
}

func TestIncompleteRunWritesNoBaseline(t *testing.T) {
	baseline := filepath.Join(t.TempDir(), "baseline.json")
	args := []string{"replay", withOrphan(t), "--fail-on=critical", "--baseline", baseline, "--write-baseline"}
	clitest.Run(t, "", args...).Want(t, 2, "was not written")
	if _, err := os.Stat(baseline); err == nil {
		t.Error("the baseline was written")
	}
	clitest.Run(t, "", append(args, "--allow-incomplete")...).Want(t, 0, "Recorded 1 finding")
}

func TestAdmitOfATemplateIsIncomplete(t *testing.T) {
	dir := clitest.Tree(t, map[string]string{"app.yaml": shopTemplate})
	for _, format := range report.Formats() {
		clitest.Run(t, "", "admit", "-f", dir, "-o", string(format)).Want(t, 2, "app.yaml:1")
	}
	clitest.Run(t, shopTemplate, "admit", "-f", "-").Want(t, 2, "stdin:1")
	var result struct{ Unread []finding.Unread }
	out := clitest.Run(t, "", "admit", "-f", dir, "-o", "json", "--allow-incomplete").Want(t, 0)
	if err := json.Unmarshal([]byte(out.Stdout), &result); err != nil || len(result.Unread) != 1 {
		t.Errorf("unread: %v, %v", result.Unread, err)
	}
}

func TestAllocateGivesNoRangeWhileAFileIsUnread(t *testing.T) {
	dir := clitest.Tree(t, map[string]string{"ns.yaml": shopNamespace, "more.yaml": notFound})
	if out := clitest.Run(t, "", "allocate", dir).Want(t, 2, "more.yaml"); out.Stdout != "" {
		t.Errorf("it printed %s", out.Stdout)
	}
	clitest.Run(t, "", "allocate", dir, "--allow-incomplete").Want(t, 0, "uid-range", "more.yaml")
}

func TestAuditOfADamagedDumpIsIncomplete(t *testing.T) {
	for _, text := range []string{`{"apiVersion": "v1", "kind": "List", "items": [{"api`, "", "Error from server (Forbidden): pods is forbidden"} {
		dump := clitest.Tree(t, map[string]string{"namespaces.yaml": shopNamespace, "pods.json": text})
		clitest.Run(t, "", "audit", "--from", dump).Want(t, 2, "Incomplete", "pods.json")
		clitest.Run(t, "", "audit", "--from", dump, "--allow-incomplete").Want(t, 0, "pods.json")
	}
}

func TestAuditOfAMistypedReleaseIsIncomplete(t *testing.T) {
	const live = "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, namespace: shop, annotations: {%s}}}"
	history := clitest.Tree(t, map[string]string{"1.0.0/a.yaml": shopSettings, "2.0.0/a.yaml": shopSettings})
	for _, test := range []struct {
		annotation, args string
		status           int
	}{
		{"", "-n shop", 2},
		{"meta.helm.sh/release-name: prod", "-n shop --history " + history, 2},
		{"", "-n other --cluster-version 2.0.0 --history " + history, 2},
		{"", "-n shop --history " + history, 0},
	} {
		args := append(strings.Fields(test.args), "--from", "-", "--release-name", "prd")
		clitest.Run(t, fmt.Sprintf(live, test.annotation), append([]string{"audit"}, args...)...).Want(t, test.status)
	}
}

func TestFixManifestsWritesNothingWhileAFileIsUnread(t *testing.T) {
	const web = `{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {selector: {matchLabels: {app: web}},
  template: {metadata: {labels: {app: web}}, spec: {containers: [{name: web, image: "web:%s"}]}}}}`
	history := clitest.Tree(t, map[string]string{
		"1.0.0/web.yaml": fmt.Sprintf(web, "latest"), "2.0.0/web.yaml": fmt.Sprintf(web, "2"), "2.0.0/vendored.yaml": notFound,
	})
	edited := func() bool {
		text, _ := os.ReadFile(filepath.Join(history, "2.0.0", "web.yaml"))
		return strings.Contains(string(text), "imagePullPolicy")
	}
	args := []string{"fix", "manifests", history, "--write", "--fail-on=critical"}
	if clitest.Run(t, "", args...).Want(t, 2, "vendored.yaml"); edited() {
		t.Error("the file was edited")
	}
	if clitest.Run(t, "", append(args, "--allow-incomplete", "-o", "json")...).Want(t, 0, "vendored.yaml"); !edited() {
		t.Error("the file was not edited")
	}
}
