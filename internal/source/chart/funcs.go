package chart

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"sync"
	"text/template"

	"helm.sh/helm/v4/pkg/chart/common"
	helmchart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/engine"
	"sigs.k8s.io/yaml"

	"github.com/vestige-k8s/vestige/internal/sys/memo"
)

// refusal is a chart's own call of fail or required.
type refusal string

func (r refusal) Error() string { return string(r) }

var yamlTexts = memo.New[string, string](4 << 20)

// helmFuncs are Sprig's and Helm's own, which it does not export.
var helmFuncs = sync.OnceValue(func() template.FuncMap {
	funcs := maps.Clone(sprigFuncs())
	delete(funcs, "env")
	delete(funcs, "expandenv")
	fromYAML := func(data []byte, into any) error { return yaml.Unmarshal(data, into) }
	maps.Copy(funcs, template.FuncMap{
		"toYaml": toYAML, "fromYaml": remembered(mapReader(fromYAML)), "fromYamlArray": listReader(fromYAML),
		"fromJson": mapReader(json.Unmarshal), "fromJsonArray": listReader(json.Unmarshal),
		"getHostByName": func(string) string { return "" },
		"fail":          func(message string) (string, error) { return "", refusal(message) },
		"required": func(message string, v any) (any, error) {
			if v == nil || v == "" {
				return v, refusal(message)
			}
			return v, nil
		},
	})
	for name := range strings.FieldsSeq(rareFuncs) {
		funcs[name] = func(args ...any) (any, error) { return callInHelm(name, args) }
	}
	return funcs
})

const rareFuncs = `toToml mustToToml fromToml mustToYaml toYamlPretty mustToDuration durationRoundTo durationTruncateTo
	durationNanoseconds durationMicroseconds durationMilliseconds durationSeconds durationMinutes durationHours durationDays durationWeeks`

// callInHelm has Helm's engine make one call, in a template of its own.
func callInHelm(name string, args []any) (result any, err error) {
	for i := range args {
		name += fmt.Sprintf(" (arg %d)", i)
	}
	stub := &helmchart.Chart{Metadata: &helmchart.Metadata{}, Templates: []*common.File{{Name: "templates/a", Data: []byte("{{take (" + name + ")}}")}}}
	funcs := template.FuncMap{"arg": func(i int) any { return args[i] }, "take": func(v any) string { result = v; return "" }}
	_, err = engine.Engine{CustomTemplateFuncs: funcs}.RenderWithContext(context.Background(), stub, nil)
	return result, err
}

// toYAML gives "" for a value that cannot be written, as Helm's does.
func toYAML(v any) string {
	data, err := json.Marshal(v)
	if err != nil {
		return ""
	}
	text, _ := yamlTexts.Get(string(data), 3*len(data)+200, func() (string, error) {
		written, err := yaml.JSONToYAML(data)
		return strings.TrimSuffix(string(written), "\n"), err
	})
	return text
}

// remembered reads a text once. Templates may change what they get, so they get copies.
func remembered(read func(string) map[string]any) func(string) map[string]any {
	known := memo.New[string, map[string]any](16 << 20)
	return func(text string) map[string]any {
		m, _ := known.Get(text, 8*len(text)+200, func() (map[string]any, error) { return read(text), nil })
		if m == nil {
			return nil
		}
		return copyValues(m)
	}
}

// mapReader and listReader hand a template its error as a value, as Helm's functions do.
func mapReader(unmarshal func([]byte, any) error) func(string) map[string]any {
	return func(text string) map[string]any {
		m := map[string]any{}
		if err := unmarshal([]byte(text), &m); err != nil {
			m["Error"] = err.Error()
		}
		return m
	}
}

func listReader(unmarshal func([]byte, any) error) func(string) []any {
	return func(text string) []any {
		list := []any{}
		if err := unmarshal([]byte(text), &list); err != nil {
			return []any{err.Error()}
		}
		return list
	}
}

// knownFuncs names every function that a template can call here, for the parser.
var knownFuncs = sync.OnceValue(func() map[string]any {
	known := map[string]any(new(guard).funcs(helmFuncs()))
	for name := range strings.FieldsSeq("include tpl lookup and call eq ge gt html index js le len lt ne not or print printf println slice urlquery") {
		known[name] = true
	}
	return known
})
