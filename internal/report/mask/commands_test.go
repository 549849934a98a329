package mask_test

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/vestige-k8s/vestige/internal/testenv/clitest"
)

const password = "swordfish-0042"

// private matches the password, also as the chart encodes it.
var private = regexp.MustCompile(`(?i)swordfish|c3dvcmRmaXNo`)

// chart has a changed selector, and a hook whose literals go stale.
func chart(t *testing.T) string {
	t.Helper()
	files := map[string]string{}
	for _, v := range []string{"1", "2"} {
		dir := "app/" + v + ".0.0/"
		files[dir+"Chart.yaml"] = "{apiVersion: v2, name: app, version: " + v + ".0.0}"
		files[dir+"values.yaml"] = "{level: quiet}"
		files[dir+"templates/all.yaml"] = strings.ReplaceAll(`
{{- if .Values.refuse }}{{ fail (print "too weak: " .Values.password) }}{{ end }}
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web@}}
  template:
    metadata: {labels: {app: web@}}
    spec:
      containers:
      - name: web
        image: web:@
        args: ["--level={{ .Values.level }}", "--key={{ required "no password" .Values.password | upper }}"]
        env: [{name: PASSWORD, value: {{ .Values.password | b64enc }}}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: first, annotations: {helm.sh/hook: pre-install}}
data: {url: "db@://{{ .Values.password }}", note: own-@}
`, "@", v)
	}
	return filepath.Join(clitest.Tree(t, files), "app")
}

func wantMasked(t *testing.T, out clitest.Output) {
	t.Helper()
	if text := out.Stdout + out.Stderr; private.MatchString(text) {
		t.Errorf("the password is printed:\n%s", text)
	}
}

func TestReplayMasksTheUsersValues(t *testing.T) {
	replay := []string{"replay", chart(t), "--set", "password=" + password, "--all", "-o"}
	for _, format := range []string{"text", "json", "html", "markdown", "sarif"} {
		wantMasked(t, clitest.Run(t, "", append(replay, format)...).Want(t, 1, "hidden", "own-1"))
	}
	hidden := clitest.Run(t, "", append(replay, "json")...).Want(t, 1, "--level=quiet")
	shown := clitest.Run(t, "", append(replay, "json", "--show-values")...).Want(t, 1, password)
	ids := regexp.MustCompile(`"id": "\w+"`)
	if a, b := ids.FindAllString(hidden.Stdout, -1), ids.FindAllString(shown.Stdout, -1); len(a) != 3 || !slices.Equal(a, b) {
		t.Errorf("the IDs are %v masked and %v shown", a, b)
	}
}

func TestOtherCommandsMaskTheUsersValues(t *testing.T) {
	app, set := chart(t), "--set=password="+password
	wantMasked(t, clitest.Run(t, "", "fix", "manifests", app, set, "-o", "json").Want(t, 1, "(hidden)"))
	wantMasked(t, clitest.Run(t, "", "admit", "-f", filepath.Join(app, "2.0.0"), set, "-o", "json").Want(t, 0, "(hidden)", "--level=quiet"))
	wantMasked(t, clitest.Run(t, "", "replay", app, set, "--set=refuse=true").Want(t, 2, "too weak: (hidden)"))
	wantMasked(t, clitest.Run(t, "", "replay", app, "--set=password=a,"+password).Want(t, 2, `"password="`))
}

func TestAdmitMasksWhatKubectlPrinted(t *testing.T) {
	const pod = `{apiVersion: v1, kind: Pod, metadata: {name: web, uid: "1"}, spec: {containers: [{name: web, image: web, args: [` + password + `]}]}}`
	admit := []string{"admit", "-f", "-", "-o", "json"}
	wantMasked(t, clitest.Run(t, "---\n"+pod, admit...).Want(t, 0, "(hidden)"))
	clitest.Run(t, "---\n"+strings.Replace(pod, `, uid: "1"`, "", 1), admit...).Want(t, 0, password)
}
