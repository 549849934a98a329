package chart

import (
	"errors"
	"maps"
	"runtime"
	"strings"
	"testing"
	"text/template"
	"time"

	"helm.sh/helm/v4/pkg/chart/common"
	helmchart "helm.sh/helm/v4/pkg/chart/v2"
)

const guardHelpers = `{{ define "h" }}<{{ . }}>{{ end }}{{ define "empty" }}{{ end }}`

func chartWith(text string) *helmchart.Chart {
	return &helmchart.Chart{
		Metadata:  &helmchart.Metadata{Name: "a"},
		Templates: []*common.File{{Name: "templates/a.yaml", Data: []byte(text)}, {Name: "templates/_h.tpl", Data: []byte(guardHelpers)}},
	}
}

func runOf(text string) *run {
	chart := chartWith(text)
	values := map[string]any{"tpl": `{{ range 2 -}} {{ include "h" . }}{{ end }}`, "range": "h"}
	return &run{job: &job{enabled: chart, files: templateFiles(chart), coalesced: values}, cluster: &recorder{}, effects: newEffects()}
}

var soundTemplates = []string{
	" a \n{{- range $i, $v := list 1 2 -}}\n {{ $v }} {{ else -}} none {{- end }} b \n",
	"{{range(until 2)}} x{{end}}{{ range list `}}` \"\\\"}}\" '}'\n-}} {{ . }}{{ end -}} \n",
	`{{/* it's a range, include " */}} range {{- /* tpl */ -}} {{ "{{ include }}" }}`,
	`a {{- template "h" 1 -}} b {{ block "c" 2 }}{{ . }}{{ end }}{{ template "empty" }}`,
	`{{ $tpl := .Values.range }}{{ 1 | include $tpl }}{{ 2|include "h"|upper}}{{ . | tpl .Values.tpl -}} `,
	`{{ tpl (include (print "h") (tpl (.Values).tpl .)) . | nindent 2 }}{{ if 0 }}{{ else if (1 | include "h") }}y{{ end }}`,
	`{{ define "r" -}} {{ if . }}{{ . }}{{ include "r" (sub . 1) }}{{ else if 0 }}{{ end }} {{- end }}{{ include "r" 3 }}`,
	`{{ define "h" }} {{ end }}{{ include "h" "an empty definition replaces none" }}`,
	`{{ cat "a" nil 1 }}{{ print 1 2 .Values.none }}{{ printf "%v" nil }}{{ repeat 2 "ab" | replace "" "-" }}{{ seq 5 -2 1 }}{{ untilStep 0 4 0 }}{{ until -2 }}`,
	`{{ tpl "{{ define \"h\" }}own{{ end }}{{ include \"h\" 1 }}{{ tpl \"{{ include (print .) 1 }}\" \"h\" }}" . }}{{ include "h" 1 }}{{ tpl "" . }}{{ tpl "<no value> {{ .none }}" . }}`,
	`{{ toYaml .Values }}{{ toYaml nil }}{{ toJson .Values }}{{ mustToJson 1.5 }}{{ fromYaml "a: 1e9" }}{{ fromYaml "[" }}{{ fromYamlArray "- y" }}{{ fromYamlArray "a: 1" }}{{ fromJson "{" }}{{ fromJsonArray "[1]" }}`,
	`{{ required "no" .Values }}{{ required "no" false }}{{ getHostByName "localhost" }}{{ .Template }}{{ .Chart.Name }}{{ .Files.Get "none" }}{{ .Release }}{{ .Subcharts }}`,
	`{{ $d := set (dict) "a" 1 }}{{ merge $d (dict "b" 2) }}{{ mustMergeOverwrite $d (dict "a" 3) }}{{ unset $d "b" }}{{ $_ := set .Values "new" 1 }}{{ .Values.new }}`,
	`{{ toToml (dict "a" 1) }}{{ durationSeconds "1m" }}{{ tpl "{{ toYamlPretty . }}" .Values }}`,
	`{{ (fromToml "a = 1").a }}{{ mustToYaml .Values.none }}{{ mustToToml .Values }}{{ "90s" | mustToDuration | durationMinutes }}{{ durationRoundTo "90s" "1m" }}`,
}

func TestTemplatesRenderAsInHelmsEngine(t *testing.T) {
	for _, text := range soundTemplates {
		want, err := runOf(text).byHelm(nil)
		if got := watch(runOf(text).funcs(), runOf(text).stepped, maxCPU); err != nil || got.err != nil || !maps.Equal(got.texts, want) {
			t.Errorf("%s:\n got %q, %v\nwant %q, %v", text, got.texts, got.err, want, err)
		}
	}
}

func TestHelmHasEveryRareFunction(t *testing.T) {
	for name := range strings.FieldsSeq(rareFuncs) {
		if _, err := runOf("{{ if false }}{{ " + name + " }}{{ end }}").byHelm(nil); err != nil {
			t.Error(err)
		}
	}
}

func FuzzSteps(f *testing.F) {
	for _, text := range soundTemplates {
		f.Add(text)
	}
	funcs := new(guard).funcs(template.FuncMap{"include": strings.Clone, "tpl": strings.Clone})
	f.Fuzz(func(t *testing.T, text string) {
		parse := func(text string) error {
			_, err := template.New("a").Funcs(sprigFuncs()).Funcs(funcs).Parse(text)
			return err
		}
		// A call without arguments parses, but cannot run.
		if stepped := addSteps(text); parse(text) == nil && parse(stepped) != nil && !strings.Contains(text, "tpl") {
			t.Errorf("%q became %q", text, stepped)
		}
	})
}

func TestErrorsQuoteTheTemplateAsWritten(t *testing.T) {
	_, err := runOf(`{{ include "absent" . }}`).texts()
	if err == nil || !strings.Contains(err.Error(), `<include "absent" .>`) {
		t.Errorf("got %v", err)
	}
}

func TestASlowLoopRunsOutOfProcessorTime(t *testing.T) {
	slow := runOf(`{{ $s := repeat 999999 "x" }}{{ range 999999 }}{{ $_ := sha256sum $s }}{{ end }}`)
	if r := watch(nil, slow.stepped, 50*time.Millisecond); !errors.Is(r.exceeded, errCPU) || r.template != "a/templates/a.yaml" {
		t.Errorf("got %+v", r)
	}
}

func TestWaitingTakesNoProcessorTime(t *testing.T) {
	const limit = 300 * time.Millisecond
	wait := template.FuncMap{"now": func() string { time.Sleep(2 * limit); return "" }}
	if r := watch(wait, runOf(`{{ now }}`).stepped, limit); r.exceeded != nil || r.err != nil {
		t.Errorf("got %+v", r)
	}
}

func TestMemoryThatOtherWorkTakesIsNotTheCharts(t *testing.T) {
	var others []byte
	meanwhile := template.FuncMap{"now": func() string {
		if others == nil {
			time.Sleep(100 * time.Millisecond)
			others = make([]byte, maxMemory*3/2)
			runtime.GC()
			time.Sleep(100 * time.Millisecond)
		}
		return "done"
	}}
	if texts, err := guarded(meanwhile, nil, runOf(`{{ now }}`).stepped, nil); texts["a/templates/a.yaml"] != "done" {
		t.Errorf("got %q, %v", texts, err)
	}
}
