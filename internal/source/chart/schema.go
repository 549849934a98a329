package chart

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"golang.org/x/text/language"
	"golang.org/x/text/message"
	helmchart "helm.sh/helm/v4/pkg/chart/v2"

	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/manifest"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sys/memo"
)

const schemaFile = "values.schema.json"

// checkValues validates values against the schemas of a chart and its
// dependencies. Helm's own function for it would follow $ref to files and URLs.
func checkValues(c *helmchart.Chart, values map[string]any, prefix object.Path) (warnings []manifest.Error, err error) {
	if len(bytes.TrimSpace(c.Schema)) > 0 {
		name := schemaFile
		if !c.IsRoot() {
			name = strings.TrimPrefix(c.ChartFullPath(), c.Root().Name()+"/") + "/" + schemaFile
		}
		schema, err := compileSchema(c.Schema)
		if outside, ok := errors.AsType[*jsonschema.LoadURLError](err); ok {
			warnings = append(warnings, *faultAt(name, 0, "the values were not checked, because the schema refers to "+outside.URL))
		} else if err != nil {
			return nil, schemaFault(name, err)
		} else if invalid, ok := errors.AsType[*jsonschema.ValidationError](schema.Validate(values)); ok {
			return nil, faultAt(name, 0, "the values do not meet the schema: "+listViolations(invalid, prefix)+history.ValuesAdvice)
		}
	}
	for _, sub := range c.Dependencies() {
		if subValues, ok := values[sub.Name()].(map[string]any); ok {
			more, err := checkValues(sub, subValues, prefix.Child(sub.Name()))
			if err != nil {
				return nil, err
			}
			warnings = append(warnings, more...)
		}
	}
	return warnings, nil
}

var schemas = memo.New[textRef, *jsonschema.Schema](32 << 20)

func compileSchema(data []byte) (*jsonschema.Schema, error) {
	return schemas.Get(refOf(data), 10*len(data)+200, func() (*jsonschema.Schema, error) { return compile(data) })
}

func compile(data []byte) (*jsonschema.Schema, error) {
	const url = "file:///" + schemaFile
	doc, err := jsonschema.UnmarshalJSON(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(jsonschema.SchemeURLLoader{})
	if err := compiler.AddResource(url, doc); err != nil {
		return nil, err
	}
	return compiler.Compile(url)
}

func schemaFault(name string, err error) error {
	cause := err.Error()
	if against, ok := errors.AsType[*jsonschema.SchemaValidationError](err); ok {
		if invalid, ok := errors.AsType[*jsonschema.ValidationError](against.Err); ok {
			cause = listViolations(invalid, nil)
		}
	}
	return &history.InvalidSchemaError{Err: faultAt(name, 0, "not a valid schema: "+cause)}
}

func listViolations(e *jsonschema.ValidationError, prefix object.Path) string {
	problems := violations(e, prefix)
	slices.Sort(problems)
	return strings.Join(slices.Compact(problems), "; ")
}

func violations(e *jsonschema.ValidationError, prefix object.Path) []string {
	var problems []string
	for _, cause := range e.Causes {
		problems = append(problems, violations(cause, prefix)...)
	}
	if len(problems) > 0 {
		return problems
	}
	problem := e.ErrorKind.LocalizedString(message.NewPrinter(language.English))
	// These two would quote the value, which may be a password.
	switch k := e.ErrorKind.(type) {
	case *kind.Pattern:
		problem = fmt.Sprintf("does not match the pattern %q", k.Want)
	case *kind.Format:
		problem = "is not a valid " + k.Want
	}
	if at := prefix.Child(e.InstanceLocation...); len(at) > 0 {
		problem = at.String() + ": " + problem
	}
	return []string{problem}
}
