package chart

import (
	"encoding/json"
	"maps"
	"strings"
	"sync"
	"text/template"

	"sigs.k8s.io/yaml"

	"github.com/vestige-k8s/vestige/internal/sys/memo"
)

// refusal is a chart's own call of fail or required.
type refusal string

func (r refusal) Error() string { return string(r) }

var yamlTexts = memo.New[string, string](4 << 20)

// helmFuncs are Sprig's, and the common ones of Helm's own, which it does not export.
// A chart that names any other is rendered by Helm's engine.
var helmFuncs = sync.OnceValue(func() template.FuncMap {
	funcs := maps.Clone(sprigFuncs())
	delete(funcs, "env")
	delete(funcs, "expandenv")
	fromYAML := func(data []byte, into any) error { return yaml.Unmarshal(data, into) }
	maps.Copy(funcs, template.FuncMap{
		"toYaml": toYAML, "fromYaml": mapReader(fromYAML), "fromYamlArray": listReader(fromYAML),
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
	return funcs
})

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

// watchingWrites returns the functions that change a map in place, each of which first calls written.
func watchingWrites(written func()) template.FuncMap {
	type dict = map[string]any
	original := sprigFuncs()
	funcs := template.FuncMap{
		"set":   func(d dict, key string, v any) dict { written(); d[key] = v; return d },
		"unset": func(d dict, key string) dict { written(); delete(d, key); return d },
	}
	for _, name := range [...]string{"merge", "mergeOverwrite"} {
		funcs[name] = func(into dict, from ...dict) any {
			written()
			return original[name].(func(dict, ...dict) any)(into, from...)
		}
	}
	for _, name := range [...]string{"mustMerge", "mustMergeOverwrite"} {
		funcs[name] = func(into dict, from ...dict) (any, error) {
			written()
			return original[name].(func(dict, ...dict) (any, error))(into, from...)
		}
	}
	return funcs
}

// knownFuncs names every function that a template can call here, for the parser.
var knownFuncs = sync.OnceValue(func() map[string]any {
	known := map[string]any(new(guard).funcs(helmFuncs()))
	for name := range strings.FieldsSeq("include tpl lookup and call eq ge gt html index js le len lt ne not or print printf println slice urlquery") {
		known[name] = true
	}
	return known
})
