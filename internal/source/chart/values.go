package chart

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"strings"

	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"helm.sh/helm/v4/pkg/strvals"

	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/manifest"
	"github.com/vestige-k8s/vestige/internal/source/tree"
)

// Values are the arguments of Helm's --values, --set, --set-string, --set-file, --set-json and --set-literal.
type Values struct {
	Files, Set, SetString, SetFile, SetJSON, SetLiteral []string
	// ReadFile reads the files that they name, and names them in its errors; nil means os.ReadFile.
	ReadFile func(name string) ([]byte, error)
}

// Merge returns the values as one tree. It follows Helm's order of precedence. Helm's own function for it would fetch URLs.
func (v Values) Merge() (history.Values, error) {
	merged := map[string]any{}
	for _, name := range v.Files {
		data, err := v.read(name)
		if err != nil {
			return nil, fmt.Errorf("--values %w", err)
		}
		values, err := parseValues(name, data)
		if err != nil {
			return nil, fmt.Errorf("--values %w", err)
		}
		merged = loader.MergeMaps(merged, values)
	}
	for _, flag := range []struct {
		name  string
		args  []string
		parse func(string, map[string]any) error
	}{
		{"--set-json", v.SetJSON, parseJSON},
		{"--set", v.Set, strvals.ParseInto},
		{"--set-string", v.SetString, strvals.ParseIntoString},
		{"--set-file", v.SetFile, v.parseFile},
		{"--set-literal", v.SetLiteral, strvals.ParseLiteralInto},
	} {
		for _, arg := range flag.args {
			if err := flag.parse(arg, merged); err != nil {
				return nil, setFault(flag.name, arg, err)
			}
		}
	}
	return merged, nil
}

// setFault names the key alone, since Helm's error quotes what follows a comma in the value, which may be a password.
func setFault(flag, arg string, err error) error {
	key, _, hasValue := strings.Cut(arg, "=")
	switch {
	case flag == "--set-json" && strings.HasPrefix(strings.TrimSpace(arg), "{"):
		return errors.New("--set-json: the argument is not a JSON object; write one, or KEY=VALUE")
	case flag == "--set-file" || !hasValue:
		return fmt.Errorf("%s: %w; write it as KEY=VALUE", flag, err)
	case flag == "--set-json":
		return fmt.Errorf("%s: cannot set %q; write it as KEY=VALUE, with the value in JSON", flag, key)
	}
	return fmt.Errorf(`%s: cannot read the argument that begins with %q; write it as KEY=VALUE, and a comma in a value as \,`, flag, key+"=")
}

func (v Values) read(name string) ([]byte, error) {
	if v.ReadFile != nil {
		return v.ReadFile(name)
	}
	data, err := os.ReadFile(name)
	if err != nil {
		return nil, tree.Fault(name, err)
	}
	return data, nil
}

func (v Values) parseFile(arg string, into map[string]any) error {
	return strvals.ParseIntoFile(arg, into, func(name []rune) (any, error) {
		data, err := v.read(string(name))
		return string(data), err
	})
}

func parseJSON(arg string, into map[string]any) error {
	if !strings.HasPrefix(strings.TrimSpace(arg), "{") {
		return strvals.ParseJSON(arg, into)
	}
	var values map[string]any
	if err := json.Unmarshal([]byte(arg), &values); err != nil {
		return err
	}
	maps.Copy(into, loader.MergeMaps(into, values))
	return nil
}

func parseValues(name string, data []byte) (map[string]any, error) {
	if err := manifest.Check(name, data); manifest.BeyondLimit(err) {
		return nil, err
	}
	values, err := loader.LoadValues(bytes.NewReader(manifest.UTF8(data)))
	if err != nil {
		return nil, yamlFault(name, data, err)
	}
	return values, nil
}

// copyValues takes any scalar, where apimachinery's copy panics on one that JSON would not give.
func copyValues(values map[string]any) map[string]any {
	out := make(map[string]any, len(values))
	for key, v := range values {
		out[key] = copyValue(v)
	}
	return out
}

func copyValue(v any) any {
	switch v := v.(type) {
	case map[string]any:
		return copyValues(v)
	case []any:
		out := make([]any, len(v))
		for i, item := range v {
			out[i] = copyValue(item)
		}
		return out
	}
	return v
}
