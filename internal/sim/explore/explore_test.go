package explore_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/sim/explore"
	"github.com/vestige-k8s/vestige/internal/sim/scenario"
	"github.com/vestige-k8s/vestige/internal/testenv/helmtest"
)

// files makes an archive of names and texts. Releases 1.0 and 1.1 are meant by "old" and "new".
func files(namesAndTexts ...string) string {
	text := "\n"
	for i := 0; i < len(namesAndTexts); i += 2 {
		releases, name, _ := strings.Cut(namesAndTexts[i], "/")
		releases = strings.NewReplacer("both", "1.0,1.1", "old", "1.0", "new", "1.1").Replace(releases)
		text += fmt.Sprintf("-- %s/%s --\n%s\n", releases, name, namesAndTexts[i+1])
		for release := range strings.SplitSeq(releases, ",") {
			if header := "-- " + release + "/Chart.yaml --\n"; !strings.Contains(text, header) {
				text += header + "{apiVersion: v2, name: app, version: " + release + ".0}\n"
			}
		}
	}
	return text
}

func settings(data string) string {
	return "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: settings}\ndata:\n  fixed: x\n  " + data
}

func deployment(name, label string) string {
	return fmt.Sprintf(`apiVersion: apps/v1
kind: Deployment
metadata: {name: "%s"}
spec:
  selector: {matchLabels: {app: "%s"}}
  template:
    metadata: {labels: {app: "%[2]s"}}
    spec: {containers: [{name: main, image: "web:1.0"}]}`, name, label)
}

const claim = `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`

func when(condition, text string) string {
	return "{{- if " + condition + " }}\n" + text + "\n{{- end }}"
}

func open(t testing.TB, archive string, options scenario.Options) *scenario.Scenario {
	t.Helper()
	return helmtest.Open(t, helmtest.Parse(t, t.Name(), archive).Dir(t), options).Scenario()
}

func run(t testing.TB, archive string, options explore.Options) *explore.Result {
	t.Helper()
	result, err := explore.Run(t.Context(), open(t, archive, options.Scenario), options)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func all() explore.Options { return explore.Options{Kinds: explore.AllKinds()} }

// brief reads like "medium value-ignored logLevel --set logLevel=marker".
func brief(result *explore.Result) (lines []string) {
	for _, f := range result.Found {
		subject := f.Name
		if f.Type == finding.ValueIgnored {
			subject = f.Path.String()
		}
		line := strings.TrimSpace(fmt.Sprint(f.Severity, " ", f.Type, " ", subject, " ", f.Flags()))
		if f.Suppressed != nil {
			line += " (released)"
		}
		lines = append(lines, line)
	}
	slices.Sort(lines)
	return lines
}

func TestHops(t *testing.T) {
	const cm, values = "templates/settings.yaml", "values.yaml"
	base := []string{"both/templates/web.yaml", deployment("web", "web")}
	for name, test := range map[string]struct {
		files []string
		given history.Values
		want  []string
		says  []string
	}{
		"a renamed key": {
			files: []string{"old/" + values, "logLevel: info", "new/" + values, "log: {format: text, level: info}",
				"old/" + cm, settings(`level: {{ .Values.logLevel }}`), "new/" + cm, settings("level: {{ .Values.log.level }}\n  format: {{ .Values.log.format }}")},
			want: []string{"low upgrade-blocked app", "medium value-ignored logLevel --set logLevel=marker"},
			says: []string{"logLevel, which is renamed to log.level", "{{ .Values.logLevel | default .Values.log.level }}", `{{ if hasKey .Values "logLevel" }}`, "--reset-then-reuse-values"},
		},
		"a renamed subtree is one finding, beside the claim that it loses": {
			files: []string{"old/" + values, "persistence: {enabled: false, size: 1Gi}", "new/" + values, "storage: {enabled: false, size: 1Gi}",
				"old/templates/claim.yaml", when(".Values.persistence.enabled", strings.Replace(claim, "1Gi", "{{ .Values.persistence.size }} ", 1)),
				"new/templates/claim.yaml", when("(.Values.storage).enabled", strings.Replace(claim, "1Gi", "{{ .Values.storage.size }} ", 1))},
			want: []string{"critical data-loss data --set persistence.enabled=true", "medium value-ignored persistence --set persistence.enabled=true"},
			says: []string{"persistence.enabled, persistence.size", "persistence is renamed to storage"},
		},
		"a new default shadows the fallback": {
			files: []string{"old/" + values, "name: a", "new/" + values, "{name: a, operator: a}", "both/" + cm, settings(`name: {{ .Values.operator | default .Values.name }}`)},
			want:  []string{"medium value-ignored name --set name=marker"},
		},
		"a guard that lets false through": {
			files: []string{"old/" + values, "secret: true", "old/" + cm, settings(`a: "{{ .Values.secret }}"`),
				"new/" + cm, settings(`a: "true" {{ if .Values.secret }}{{ fail "secret is gone" }}{{ end }}`)},
			want: []string{"low upgrade-blocked app", "medium value-ignored secret --set secret=false"},
		},
		"a toggle whose default flips is still read": {
			files: []string{"old/" + values, "debug: false", "new/" + values, "debug: true", "both/" + cm, settings(`a: "{{ .Values.debug }}"`)},
		},
		"a key under a parent whose default flips is still read": {
			files: []string{"old/" + values, "ui: {enabled: true, title: a}", "new/" + values, "ui: {enabled: false, title: b}",
				"both/" + cm, when(".Values.ui.enabled", settings(`a: {{ .Values.ui.title }}`))},
		},
		"a key that only another toggle brings out": {
			files: []string{"both/" + values, "{tls: false, issuer: a}", "old/" + cm, when(".Values.tls", settings(`a: {{ .Values.issuer }}`)), "new/" + cm, when(".Values.tls", settings(`a: a`))},
			want:  []string{"medium value-ignored issuer --set issuer=marker --set tls=true"},
		},
		"an undocumented key": {
			files: []string{"old/" + cm, settings(`a: "{{ .Values.hidden }}"`), "new/" + cm, settings(`a: ""`)},
			want:  []string{"medium value-ignored hidden --set hidden=marker"},
		},
		"undocumented keys that only annotate": {
			files: []string{"old/README.md", "Set told.", "old/" + cm, `{apiVersion: v1, kind: ConfigMap, metadata: {name: a, annotations: {a: "{{ .Values.hidden }}", b: "{{ .Values.told }}"}}}`},
			want:  []string{"low value-ignored hidden --set hidden=marker", "medium value-ignored told --set told=marker"},
		},
		"a key that generated templates may read": {
			files: []string{"old/" + values, "{kept: a, gone: a}", "new/" + values, "kept: a", "both/templates/crds/README.md", "# Filled by make.",
				"both/.helmignore", "templates/crds/README.md",
				"old/" + cm, settings(`a: {{ .Values.kept }}{{ .Values.gone }}`)},
			want: []string{"low value-ignored kept --set kept=marker", "medium value-ignored gone --set gone=marker"},
			says: []string{"generated into templates/crds"},
		},
		"a key that only a test, the notes or a checksum read": {
			files: []string{"old/" + values, "{a: x, b: x, c: x}", "old/templates/NOTES.txt", "{{ .Values.a }}",
				"old/templates/test.yaml", `{apiVersion: v1, kind: ConfigMap, metadata: {name: "{{ .Values.b }}", annotations: {helm.sh/hook: test}}}`,
				"old/" + cm, `{apiVersion: v1, kind: ConfigMap, metadata: {name: a, annotations: {sum: "{{ .Values.c | sha256sum }}"}}}`},
		},
		"the schema says which values a key takes": {
			files: []string{"old/" + values, "level: info", "old/values.schema.json", `{"properties": {"level": {"enum": ["info", "debug"]}}}`,
				"old/" + cm, settings(`a: {{ .Values.level }}`), "new/" + cm, settings(`a: info`)},
			want: []string{"medium value-ignored level --set level=debug"},
		},
		"a new schema refuses a marker, which proves nothing": {
			files: []string{"both/" + values, "level: info", "new/values.schema.json", `{"properties": {"level": {"enum": ["info", "debug"]}}}`, "both/" + cm, settings(`a: {{ .Values.level }}`)},
		},
		"a key that still counts under values which no marker can stand for": {
			files: []string{"both/" + values, `{secret: "", github: {}}`, "both/values.schema.json", `{"properties": {"github": {"additionalProperties": false, "properties": {"user": {}}}}}`,
				"old/" + cm, settings(`a: "{{ .Values.secret }}"`), "new/" + cm, settings(`a: "{{ if .Values.github }}{{ .Values.secret }}{{ end }}"`)},
		},
		"a schema loses a member": {
			files: []string{"both/" + values, "level: info", "both/" + cm, settings(`a: {{ .Values.level }}`),
				"old/values.schema.json", `{"properties": {"level": {"enum": ["info", "debug", "trace"]}}}`, "new/values.schema.json", `{"properties": {"level": {"enum": ["info", "debug"]}}}`},
			want: []string{"medium upgrade-blocked app --set level=trace"},
		},
		"broken indentation under any entry": {
			files: []string{"both/" + values, "extra: {}", "old/" + cm, settings("{{- with .Values.extra }}{{ toYaml . | nindent 2 }}{{ end }}"),
				"new/" + cm, settings("{{- with .Values.extra }}{{ toYaml . | nindent 5 }}{{ end }}")},
			want: []string{"medium upgrade-blocked app --set extra.marker=marker"},
		},
		"a list that only takes strings now, as it was meant to": {
			files: []string{"both/" + values, "args: []", "old/" + cm, settings(`a: "{{ range .Values.args }}{{ . }}{{ end }}"`), "new/" + cm, settings(`a: "{{ range .Values.args }}{{ tpl . $ }}{{ end }}"`)},
		},
		"a map that becomes a list": {
			files: []string{"old/" + values, "env: {}", "new/" + values, "env: []",
				"old/" + cm, settings(`a: "{{ range $k, $v := .Values.env }}{{ $k }}={{ $v }}{{ end }}"`), "new/" + cm, settings(`a: "{{ range .Values.env }}{{ . }}{{ end }}"`)},
			want: []string{"medium value-ignored env --set env.marker=marker"},
			says: []string{"takes env for a list"},
		},
		"a default that is corrected to the list which it always had to be": {
			files: []string{"old/" + values, "finalizers: {}", "new/" + values, "finalizers: []",
				"old/" + cm, "{apiVersion: v1, kind: ConfigMap, metadata: {name: a{{ with .Values.finalizers }}, finalizers: {{ toJson . }}{{ end }}}}",
				"new/" + cm, "{apiVersion: v1, kind: ConfigMap, metadata: {name: a, finalizers: [{{ range .Values.finalizers }}{{ . }}{{ end }}]}}"},
		},
		"a renamed map that has no defaults is one finding": {
			files: []string{"old/" + cm, settings(`a: "{{ if .Values.grow }}{{ .Values.grow.step }}/{{ .Values.grow.most }}{{ end }}"`),
				"new/" + cm, settings(`a: "{{ if .Values.scale }}{{ .Values.scale.step }}/{{ .Values.scale.most }}{{ end }}"`)},
			want: []string{"medium value-ignored grow --set grow.marker=marker"},
		},
		"the chart's own guard": {
			files: []string{"old/" + values, "legacy: false", "old/" + cm, settings(`a: "{{ .Values.legacy }}"`), "new/" + cm, when(".Values.legacy", `{{ fail "legacy is gone" }}`)},
			want:  []string{"low upgrade-blocked app --set legacy=true"},
		},
		"two toggles that nothing ties together": {
			files: []string{"both/" + values, "{a: false, b: {on1: false}, c: false}",
				"old/templates/x.yaml", when("and .Values.a .Values.b.on1", deployment("x", "one")), "new/templates/x.yaml", when("and .Values.a .Values.b.on1", deployment("x", "two"))},
			want: []string{"high upgrade-blocked x --set a=true --set b.on1=true"},
		},
		"a string that chooses": {
			files: []string{"both/" + values, "kind: none", "old/templates/x.yaml", when(`eq .Values.kind "disk"`, claim), "new/templates/x.yaml", when(`eq .Values.kind "durable"`, claim)},
			want:  []string{"critical data-loss data --set kind=disk", "medium value-ignored kind --set kind=disk"},
		},
		"only another release name shows it": {
			files: []string{"old/templates/x.yaml", deployment("x", "{{ .Release.Name }}"), "new/templates/x.yaml", deployment("x", "{{ .Chart.Name }}")},
			want:  []string{"high upgrade-blocked x --release-name prod"},
		},
		"what the default shows is not told again under other names": {
			files: []string{"both/" + values, `{name: "", debug: false}`, "both/" + cm, settings(`a: "{{ .Values.debug }}"`),
				"old/templates/x.yaml", deployment("{{ .Values.name | default .Release.Name }}", "one{{ .Values.name }}"),
				"new/templates/x.yaml", deployment("{{ .Values.name | default .Release.Name }}", "two{{ .Values.name }}")},
		},
		"a toggle that no server took had no users": {
			files: []string{"both/" + values, "x: false", "old/templates/x.yaml", when(".Values.x", strings.Replace(deployment("x", "one"), "{labels: {app:", "{labels: {other:", 1)), "new/templates/x.yaml", when(".Values.x", strings.Replace(deployment("x", "two"), "{labels: {app:", "{labels: {other:", 1))},
		},
		"a key that only the target's ci file sets had no users": {
			files: []string{"new/ci/a-values.yaml", "suffix: b", "old/templates/x.yaml", deployment("x", "a"), "new/templates/x.yaml", deployment("x", "a{{ .Values.suffix }}")},
		},
		"a fault that the old release has too": {
			files: []string{"both/" + values, "auth: false", "new/" + cm, settings(""),
				"both/templates/x.yaml", when(".Values.auth", deployment("x", "{{ randAlpha 4 }}"))},
			want: []string{"high upgrade-blocked x --set auth=true (released)"},
		},
		"a subchart under an alias, with a condition and a global": {
			files: []string{"both/" + values, "useCache: false",
				"old/Chart.yaml", "{apiVersion: v2, name: app, version: 1.0.0, dependencies: [{name: redis, alias: cache, version: 1.0.0, condition: useCache}]}",
				"new/Chart.yaml", "{apiVersion: v2, name: app, version: 1.1.0, dependencies: [{name: redis, alias: cache, version: 1.0.0, condition: useCache}]}",
				"both/charts/redis/Chart.yaml", "{apiVersion: v2, name: redis, version: 1.0.0}", "both/charts/redis/values.yaml", "{disk: false, global: {zone: a}}",
				"old/charts/redis/templates/claim.yaml", when(".Values.disk", claim),
				"old/charts/redis/" + cm, settings("a: {{ .Values.global.zone }}"), "new/charts/redis/" + cm, settings("a: a")},
			want: []string{
				"critical data-loss data --set cache.disk=true --set useCache=true", "medium value-ignored cache.disk --set cache.disk=true --set useCache=true",
				"medium value-ignored global.zone --set global.zone=marker --set useCache=true",
			},
		},
		"the user's own key": {
			files: []string{"old/" + values, `url: ""`, "new/" + values, `proxyURL: ""`, "old/" + cm, settings(`a: "{{ .Values.url }}"`), "new/" + cm, settings(`a: "{{ .Values.proxyURL }}"`)},
			given: history.Values{"url": "private.example"},
			want:  []string{"medium value-ignored url"},
			says:  []string{"In your values, move url to proxyURL"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			options := all()
			options.Scenario.Values = test.given
			result := run(t, files(slices.Concat(base, test.files)...), options)
			if got := brief(result); !slices.Equal(got, test.want) {
				t.Errorf("got  %q\nwant %q", got, test.want)
			}
			var text string
			for _, f := range result.Found {
				text += f.Message + " " + f.Fix.Summary + "\n"
				if f.Key == "" || f.At != "1.1" || f.Fix.Summary == "" || f.Cause.Why == "" || f.Location == nil && f.Type != finding.DataLoss {
					t.Errorf("a finding lacks an ID, its release, a reason, a line or a fix: %+v", f.Finding)
				}
			}
			for _, words := range test.says {
				if !strings.Contains(text, words) {
					t.Errorf("nothing says %q:\n%s", words, text)
				}
			}
			if strings.Contains(text, "private") {
				t.Errorf("the user's value is quoted:\n%s", text)
			}
		})
	}
}

var renamedURL = files("old/values.yaml", `url: ""`, "new/values.yaml", `proxyURL: ""`,
	"old/templates/a.yaml", settings(`a: "{{ .Values.url }}"`), "new/templates/a.yaml", settings(`a: "{{ .Values.proxyURL }}"`))

func TestValuesThatServeBothReleasesAreQuiet(t *testing.T) {
	for _, options := range []scenario.Options{
		{Values: history.Values{"url": "a", "proxyURL": "a"}},
		{Values: history.Values{"url": "a"}, ValuesChanges: []history.ValuesChange{{From: "1.1", Values: history.Values{"proxyURL": "a"}}}},
	} {
		if got := brief(run(t, renamedURL, explore.Options{Scenario: options})); got != nil {
			t.Errorf("%+v gives %q", options, got)
		}
	}
}

func TestAnIgnoredKeyHasOneIDWhoeverSetsIt(t *testing.T) {
	explored := run(t, renamedURL, all()).Found
	given := run(t, renamedURL, explore.Options{Scenario: scenario.Options{Values: history.Values{"url": "a"}, ReleaseName: "mine"}}).Found
	if len(explored) != 1 || len(given) != 1 || explored[0].Key != given[0].Key {
		t.Errorf("explored %+v, given %+v", explored, given)
	}
}

func TestCheckValuesNamesTheKeysThatAreRefused(t *testing.T) {
	s := open(t, files("old/values.yaml", "root: true", "new/values.yaml", "root: {enabled: true}",
		"old/templates/a.yaml", settings(`a: "{{ .Values.root }}"`), "new/templates/a.yaml", settings(`a: "{{ .Values.root.enabled }}"`)), scenario.Options{})
	from, to := *s.Operations[0], *s.Operations[1]
	from.Values = history.Values{"root": "private", "other": "x"}
	to.Values = from.Values
	found, err := explore.CheckValues(t.Context(), s, &from, &to)
	if err != nil || len(found) != 1 || found[0].Severity != finding.High || found[0].Message != "1.1 refuses a value of root that 1.0 takes" || found[0].Location.File != "templates/a.yaml" {
		t.Fatalf("got %+v, %v", found, err)
	}
	explored, err := explore.Run(t.Context(), s, explore.Options{Kinds: []explore.Kind{explore.Toggles}})
	if err != nil || len(explored.Found) != 1 || explored.Found[0].Key != found[0].Key {
		t.Errorf("exploring gives %+v, %v; want the ID %s", explored, err, found[0].Key)
	}
}

// The claim was dropped once before, so its second loss has an ID of its own.
func TestAFindingHasTheIDThatItsFlagsGive(t *testing.T) {
	archive := files("1.0,1.1,1.2,1.3/values.yaml", "disk: false", "1.0,1.1,1.2,1.3/templates/a.yaml", settings(`a: "{{ .Values.disk }}"`),
		"1.0,1.2/templates/claim.yaml", when(".Values.disk", claim))
	found := run(t, archive, all()).Found
	if len(found) != 1 {
		t.Fatalf("got %+v", found)
	}
	report, err := helmtest.Open(t, helmtest.Parse(t, "", archive).Dir(t), scenario.Options{Values: found[0].Values}).Report(t.Context())
	if err != nil || len(report.Findings) != 2 {
		t.Fatal(report, err)
	}
	for _, f := range report.Findings {
		if (f.At == "1.3") != (f.Key == found[0].Key) {
			t.Errorf("the loss at %s has the ID %s, and the explored one %s", f.At, f.Key, found[0].Key)
		}
	}
}

func TestTheReportSaysWhatWasTried(t *testing.T) {
	archive := files("both/values.yaml", "{a: false, b: false, c: false, unread: false, key: x}", "old/ci/a-values.yaml", "{a: true, b: true}", "old/ci/bad-values.yaml", "[",
		"both/templates/a.yaml", strings.Replace(settings(`a: "{{ .Values.a }}{{ .Values.b }}{{ .Values.c }}"`), "settings", "other", 1),
		"old/templates/b.yaml", settings(`a: {{ .Values.key }}`), "new/templates/b.yaml", settings(`a: {{ .Values.key | quote }}`))
	result := run(t, archive, all())
	if want := "also tried 3 toggles, 1 key, 1 ci file, another release name and --reuse-values from 1.0"; result.Summary != want {
		t.Errorf("got %q, want %q", result.Summary, want)
	}
	result = run(t, archive, explore.Options{Kinds: []explore.Kind{explore.Toggles, explore.CI}, Limit: 2})
	if len(result.Notices) != 2 || result.Notices[0] != "Not tried, past the limit of 2: 2 toggles (b, c). To try all, pass --explore-limit 4." ||
		!strings.HasPrefix(result.Notices[1], "Not tried: ci/bad-values.yaml") {
		t.Errorf("got %q", result.Notices)
	}
	if got := run(t, files("both/values.yaml", "a: false", "both/templates/a.yaml", settings(`a: "{{ .Values.a }}"`)), all()).Summary; !strings.HasPrefix(got, "no other values tried") {
		t.Errorf("equal templates give %q", got)
	}
}

func TestAChartThatIsSlowToRenderGetsFewerProbes(t *testing.T) {
	var defaults, reads string
	for i := range 61 {
		defaults, reads = defaults+fmt.Sprintf("t%d: false\n", i), reads+fmt.Sprintf("{{ .Values.t%d }}", i)
	}
	for includes, cut := range map[int]bool{1: false, 5000: true} {
		slow := fmt.Sprintf(`{{ define "a" }}{{ end }}{{ range %d }}{{ include "a" 1 }}{{ end }}`, includes)
		archive := files("both/values.yaml", defaults, "both/templates/slow.yaml", slow, "old/templates/a.yaml", settings("a: "+reads), "new/templates/a.yaml", settings("b: "+reads))
		if got := run(t, archive, explore.Options{Kinds: []explore.Kind{explore.Toggles}}).Notices; strings.Contains(fmt.Sprint(got), "past the limit of 60") != cut {
			t.Errorf("with %d includes: got %q", includes, got)
		}
	}
}

func TestParseKinds(t *testing.T) {
	for list, want := range map[string]string{"all": "[ci toggles keys reuse name]", "none": "[]", "keys,ci": "[keys ci]", "none,ci": "none alone", "togles": `unknown name "togles"`} {
		kinds, err := explore.ParseKinds(strings.Split(list, ","))
		if got := fmt.Sprint(kinds, err); !strings.Contains(got, want) {
			t.Errorf("%s gives %s", list, got)
		}
	}
}
