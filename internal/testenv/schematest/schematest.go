// Package schematest holds output and examples to the published JSON Schemas.
package schematest

import (
	"bytes"
	"encoding/json"
	"path/filepath"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"sigs.k8s.io/yaml"

	"github.com/vestige-k8s/vestige/internal/testenv"
)

// Validate checks JSON or YAML text against schemas/NAME.schema.json.
func Validate(name, text string) error {
	schema, err := jsonschema.NewCompiler().Compile(filepath.Join(testenv.Root(), "schemas", name+".schema.json"))
	if err != nil {
		return err
	}
	data := []byte(text)
	if !json.Valid(data) {
		if data, err = yaml.YAMLToJSON(data); err != nil {
			return err
		}
	}
	value, err := jsonschema.UnmarshalJSON(bytes.NewReader(data))
	if err != nil {
		return err
	}
	return schema.Validate(value)
}
