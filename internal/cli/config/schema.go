package config

import (
	"github.com/spf13/pflag"

	"github.com/vestige-k8s/vestige/internal/report/waiver"
)

// Schema is the part of JSON Schema that describes the file.
type Schema struct {
	Dialect              string             `json:"$schema,omitempty"`
	Title                string             `json:"title,omitempty"`
	Description          string             `json:"description,omitempty"`
	Type                 []string           `json:"type,omitempty"`
	Const                int                `json:"const,omitempty"`
	Enum                 []string           `json:"enum,omitempty"`
	Items                *Schema            `json:"items,omitempty"`
	Properties           map[string]*Schema `json:"properties,omitempty"`
	Required             []string           `json:"required,omitempty"`
	AnyOf                []*Schema          `json:"anyOf,omitempty"`
	AdditionalProperties *bool              `json:"additionalProperties,omitempty"`
}

// Choices is implemented by a flag's value that takes one of a few words.
type Choices interface{ Choices() []string }

// NewSchema describes a file whose settings are the given flags.
func NewSchema(flags *pflag.FlagSet) *Schema {
	s := &Schema{
		Dialect: "http://json-schema.org/draft-07/schema#", Title: "vestige.yaml",
		Type: []string{"object"}, AdditionalProperties: new(false),
		Properties: map[string]*Schema{
			versionKey: {Description: "The version of this file's format.", Const: Version},
			sourcesKey: list("What to replay if the command line names nothing."),
			waiversKey: {Description: "Findings that do not fail the run.", Type: []string{"array", "null"}, Items: waiverSchema()},
		},
	}
	for key, flag := range settable(flags) {
		s.Properties[key] = flagSchema(flag)
	}
	return s
}

// text allows numbers, as YAML takes an unquoted version for one.
func text(description string) *Schema {
	return &Schema{Description: description, Type: []string{"string", "number"}}
}

func list(description string) *Schema {
	return &Schema{Description: description, Type: []string{"array", "string", "number"}, Items: text("")}
}

func flagSchema(flag *pflag.Flag) *Schema {
	_, usage := pflag.UnquoteUsage(flag)
	description := "--" + flag.Name + ": " + usage
	if value, ok := flag.Value.(Choices); ok {
		return &Schema{Description: description, Enum: value.Choices()}
	}
	switch {
	case repeatable(flag):
		return list(description)
	case flag.Value.Type() == "bool":
		return &Schema{Description: description, Type: []string{"boolean"}}
	}
	return text(description)
}

func waiverSchema() *Schema {
	s := &Schema{Type: []string{"object"}, Properties: map[string]*Schema{}, Required: []string{"reason"}, AdditionalProperties: new(false)}
	for _, field := range new(waiver.Waiver).Fields() {
		s.Properties[field.Key] = text(field.Doc)
		if field.Key == pathKey {
			s.Properties[pathKey] = list(field.Doc)
		}
		if field.Selects() {
			s.AnyOf = append(s.AnyOf, &Schema{Required: []string{field.Key}})
		}
	}
	return s
}
