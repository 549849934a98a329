package admit

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/report"
)

func runChart(t *testing.T, files map[string]string, values history.Values) *Report {
	t.Helper()
	dir := t.TempDir()
	files["Chart.yaml"] = "{apiVersion: v2, name: web, version: 1.0.0}"
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	loaded, err := Loader{Env: history.Env{Namespace: "shop", Values: values}}.Load(t.Context(), []string{dir})
	if err != nil {
		t.Fatal(err)
	}
	r, err := Run(t.Context(), loaded.Docs, Options{Namespace: "shop", Charts: loaded.Charts})
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func TestAChartGetsTheValuesThatMakeItPass(t *testing.T) {
	const fromValues = "securityContext: {{ toJson .Values.podSecurityContext }}"
	for name, c := range map[string]struct{ values, pod, flags, none string }{
		"only the refused fields": {
			values: "podSecurityContext: {runAsUser: 5, fsGroup: 5, runAsNonRoot: true}\nother: {runAsUser: 5}", pod: fromValues,
			flags: "--set podSecurityContext.fsGroup=null --set podSecurityContext.runAsUser=null",
		},
		"its own switch first": {
			values: "podSecurityContext: {runAsUser: 5}", pod: "{{ if not (.Values.global).openshift }}" + fromValues + "{{ end }}{{/* .Values.global.openshift */}}",
			flags: "--set global.openshift=true",
		},
		"no switch that the chart refuses": {
			values: "podSecurityContext: {runAsUser: 5}\nopenshift: false", pod: fromValues + `{{ if .Values.openshift }}{{ fail "no" }}{{ end }}`,
			flags: "--set podSecurityContext.runAsUser=null",
		},
		"an ID by another name": {values: "uid: 5000", pod: "securityContext: {runAsUser: {{ toJson .Values.uid }}}", flags: "--set uid=null"},
		"a default in the template": {
			values: "podSecurityContext: {}", pod: `securityContext: {{ .Values.podSecurityContext | default (dict "runAsUser" 5 "runAsNonRoot" true) | toJson }}`,
			flags: `--set-json 'podSecurityContext={"runAsNonRoot":true}'`,
		},
		"a list": {
			values: "init: [{name: i, image: i, securityContext: {runAsUser: 5}}]", pod: "initContainers: {{ toJson .Values.init }}",
			flags: `--set-json 'init=[{"image":"i","name":"i","securityContext":{}}]'`,
		},
		"a user namespace, where nothing else helps": {
			values: "hostUsers: true", pod: "securityContext: {runAsUser: 1000}\n      hostUsers: {{ .Values.hostUsers }}", flags: "--set hostUsers=false",
		},
		"a fixed UID": {pod: "securityContext: {runAsUser: 1000}", none: "no value that mends runAsUser"},
		"host access": {values: "hostPID: true", pod: "hostPID: {{ .Values.hostPID }}", none: "job needs: hostPID"},
		"a sysctl in the context": {
			values: "podSecurityContext: {sysctls: [{name: kernel.msgmax, value: '1'}]}", pod: fromValues, none: "job needs: sysctl",
		},
	} {
		t.Run(name, func(t *testing.T) {
			files := map[string]string{"values.yaml": c.values, "templates/web.yaml": deployment(c.pod, "")}
			r := runChart(t, files, nil)
			s := r.Results[0].Suggestion
			if s.Flags != c.flags || !strings.Contains(s.NoValues, c.none) || slices.ContainsFunc(s.Remedies, func(r Remedy) bool { return !r.ByValues && len(r.Edits) > 0 }) {
				t.Fatalf("%+v", s)
			}
			var text bytes.Buffer
			if err := WriteText(&text, r, report.Options{}); err != nil || c.flags != "" && !strings.Contains(text.String(), " "+c.flags+"\n") {
				t.Errorf("%v\n%s", err, &text)
			}
			if after := runChart(t, files, s.Values).Results[0]; (after.Starts == podsecurity.StartsYes) != (c.flags != "") {
				t.Errorf("with the values: %s", after.Why)
			}
		})
	}
}

func TestTheChoiceOfAnSCCIsExplained(t *testing.T) {
	for want, c := range map[string]struct {
		pod    string
		usable []string
	}{
		"it beat restricted-v2 by priority, 10 to 0":              {"", []string{"anyuid", "restricted-v2"}},
		"it beat privileged as the stricter at the same priority": {"", []string{"privileged", "restricted-v2"}},
		"the pod is first refused by restricted-v2 (runAsUser); no other SCC that the pod may use admits it": {
			"securityContext: {runAsUser: 5}", []string{"nonroot-v2", "restricted-v2"},
		},
	} {
		if got := run(t, deployment(c.pod, ""), podsecurity.Options{OnlySCCs: c.usable}).Results[0].Choice; got.Why != want {
			t.Errorf("got %+v, want %s", got, want)
		}
	}
}
