package chart_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/testenv"
)

func TestTemplateIsSetOnlyIfTheClusterMatters(t *testing.T) {
	for expression, want := range map[string]bool{
		`"plain"`:                      false,
		`randAlpha 5`:                  false,
		`.Release.Revision`:            false,
		`and false .Release.IsInstall`: false,
		`and false (lookup "v1" "Secret" "n" "s")`: false,
		`.Release.IsUpgrade`:                       true,
		`tpl .Values.t .`:                          true,
		`lookup "v1" "Secret" "n" "s"`:             true,
		`.Capabilities.APIVersions.Has "x.io/v1"`:  true,
	} {
		release := load(t, files{
			"crds/w.yaml": widgetCRD, "values.yaml": `t: "{{ .Release.IsInstall }}"`,
			"templates/a.yaml": configMap("a", "v: {{ "+expression+" | quote }}"),
		}, options{})
		if got := !render(t, release, history.Env{}).Static; got != want {
			t.Errorf("%s: depends on the cluster: %t", expression, got)
		}
	}
}

func TestGeneratedFieldsAreListedAndRepeatable(t *testing.T) {
	for _, expression := range []string{
		`randAlphaNum 16`, `randAlpha 1`, `randAscii 8 | trunc 2`, `randNumeric 4`, `randBytes 8`, `randInt 0 9`, `uuidv4`,
		`shuffle "abc"`, `bcrypt "x"`, `htpasswd "u" "p"`, `encryptAES "k" "x"`, `randAlpha 9 | b64enc | sha256sum`,
		`now`, `now | date "2006"`, `now | unixEpoch`, `date "15:04" nil`, `ago 0`, `now | htmlDate`, `.Release.Revision`,
		`genPrivateKey "rsa"`, `(genCA "ca" 1).Cert`, `(genSelfSignedCert "cn" nil (list "a") 1).Key`,
		`(genSignedCert "cn" nil nil 1 (genCA "ca" 1)).Cert`, `(genCAWithKey "ca" 1 (genPrivateKey "ecdsa")).Key`,
		`(buildCustomCert ((genCA "ca" 1).Cert | b64enc) "").Cert`,
	} {
		content := files{"templates/a.yaml": configMap("a", "fixed: x", "v: {{ "+expression+" | quote }}")}
		first, second := load(t, content, options{}).Manifests[0], load(t, content, options{}).Manifests[0]
		if fmt.Sprint(first.Generated) != "[data.v]" || !object.Equal(first.Object, second.Object) {
			t.Errorf("%s: generated %v, gave %v and then %v", expression, first.Generated, first.Object["data"], second.Object["data"])
		}
	}
}

func TestAValueKeptByLookupIsNotGenerated(t *testing.T) {
	release := load(t, files{"templates/s.yaml": `{{- $old := lookup "v1" "Secret" .Release.Namespace "s" }}
apiVersion: v1
kind: Secret
metadata: {name: s}
data:
  kept: {{ dig "data" "kept" (randAlpha 8 | b64enc) $old }}
stringData:
  lost: {{ randAlpha 8 }}
`}, options{})
	if got := fmt.Sprint(release.Manifests[0].Generated); got != "[data.kept stringData.lost data.lost]" {
		t.Errorf("an install generates %s", got)
	}
	for _, stored := range []string{"b25l", "dHdv"} {
		live := testenv.Object(t, "{apiVersion: v1, kind: Secret, metadata: {name: s, namespace: example}, data: {kept: "+stored+"}}")
		upgrade := render(t, release, history.Env{Upgrade: true, Lookup: func(object.ID) []object.Object { return []object.Object{live} }}).Manifests[0]
		if got := fmt.Sprint(upgrade.Generated); got != "[stringData.lost data.lost]" || upgrade.Object.Text("data", "kept") != stored {
			t.Errorf("an upgrade generates %s and has %v", got, upgrade.Object["data"])
		}
	}
}

func TestRevisionDecidesConditionsButPrintsAlike(t *testing.T) {
	release := load(t, files{"templates/a.yaml": configMap("job-{{ .Release.Revision }}", `v: {{ eq .Release.Revision 1 | quote }}`)}, options{})
	if got := summary(render(t, release, history.Env{Upgrade: true}).Manifests); !slices.Equal(got, []string{"templates/a.yaml job-1=false"}) {
		t.Errorf("got %q", got)
	}
}

func TestReuseValuesKeepsTheOldDefaults(t *testing.T) {
	values := history.Values{"user": "u"}
	template := configMap("a", `v: {{ .Values.changed }}-{{ .Values.added }}-{{ .Values.user }}`)
	old := load(t, files{"values.yaml": "changed: old", "templates/a.yaml": template}, options{})
	target := load(t, files{"values.yaml": "{changed: new, added: x}", "templates/a.yaml": template}, options{})
	got := summary(slices.Concat(
		render(t, target, history.Env{Upgrade: true, Values: values, DefaultsFrom: old}).Manifests, render(t, target, history.Env{Upgrade: true, Values: values}).Manifests))
	if want := []string{"templates/a.yaml a=old--u", "templates/a.yaml a=new-x-u"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAnUpgradeSeesOnlyTheClustersCRDs(t *testing.T) {
	release := load(t, files{"crds/w.yaml": widgetCRD, "templates/a.yaml": configMap("a", `v: {{ .Capabilities.APIVersions.Has "x.io/v1/Widget" | quote }}`)}, options{})
	withCRD := func(object.ID) []object.Object { return []object.Object{testenv.Object(t, widgetCRD)} }
	var got []string
	for _, env := range []history.Env{{}, {Upgrade: true}, {Upgrade: true, Lookup: withCRD}} {
		got = append(got, render(t, release, env).Manifests[1].Object.Text("data", "v"))
	}
	if want := []string{"true", "false", "true"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

const helpers = `{{- define "name" -}}
{{ .Chart.Name | trunc 3 }}
{{- end }}

{{- define "selector" -}}
app: {{ include "name" . }}
{{- if true }}
tier: web
{{- end }}
{{- end }}
`

const deployment = `{{- /* a comment
over two lines */ -}}
{{- range $n := list "a" "b" }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "name" $ }}-{{ $n }}
  {{- with $.Values.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  {{- if false }}
  paused: true
  {{- else }}
  replicas: 1
  {{- end }}
  selector:
    matchLabels:
      {{- include "selector" $ | nindent 6 }}
      last: one
{{- end }}
`

func TestLinesAreTheTemplates(t *testing.T) {
	// Parsing a helper's text fails on marks, which leaves the line that includes it.
	computing := strings.Replace(deployment, `include "selector" $ |`, `pick (include "selector" $ | fromYaml) "app" "tier" | toYaml |`, 1)
	for _, test := range []struct{ template, path, want string }{
		{deployment, "", "templates/d.yaml:5"},
		{deployment, "metadata name", "templates/d.yaml:8"},
		{deployment, "metadata annotations second", "templates/d.yaml:11"},
		{deployment, "spec replicas", "templates/d.yaml:17"},
		{deployment, "spec selector", "templates/d.yaml:19"},
		{deployment, "spec selector matchLabels app", "templates/_helpers.tpl:6"},
		{deployment, "spec selector matchLabels tier", "templates/_helpers.tpl:8"},
		{deployment, "spec selector matchLabels last", "templates/d.yaml:22"},
		{strings.ReplaceAll(deployment, "\n", "\r\n"), "spec replicas", "templates/d.yaml:17"},
		{computing, "spec selector matchLabels tier", "templates/d.yaml:21"},
	} {
		release := load(t, files{
			"values.yaml": "annotations: {first: a, second: b}", "templates/_helpers.tpl": helpers, "templates/d.yaml": test.template,
		}, options{})
		if got, exact := release.Manifests[1].Locate(strings.Fields(test.path)); got.String() != test.want || !exact {
			t.Errorf("%q is at %s, want %s", test.path, got, test.want)
		}
	}
}
