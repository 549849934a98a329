package report

import (
	"reflect"
	"strings"
	"testing"

	generator "github.com/invopop/jsonschema"

	"github.com/vestige-k8s/vestige/internal/check/rule"
	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/testenv/schematest"
)

func enum[T ~string](values ...T) *generator.Schema {
	s := &generator.Schema{Type: "string"}
	for _, value := range values {
		s.Enum = append(s.Enum, value)
	}
	return s
}

// The schema is generated from the types and their comments.
func TestPublishedSchemaIsCurrent(t *testing.T) {
	t.Chdir("../..")
	// Fields are added within a version, so a reader's older schema must allow them.
	reflector := generator.Reflector{Anonymous: true, ExpandedStruct: true, AllowAdditionalProperties: true}
	for _, dir := range []string{"internal/core/finding", "internal/core/object"} {
		if err := reflector.AddGoComments("github.com/vestige-k8s/vestige", dir); err != nil {
			t.Fatal(err)
		}
	}
	types := []finding.Type{finding.LeftoverField, finding.StaleValue, finding.MissingField, finding.MissingObject, finding.Orphan, finding.UpgradeBlocked, finding.DataLoss, finding.ValueIgnored}
	for _, r := range rule.InScope(rule.LastHop, rule.EveryHop) {
		if r.Type == "" {
			types = append(types, finding.Type(r.ID))
		}
	}
	enums := map[reflect.Type]*generator.Schema{
		reflect.TypeFor[finding.Severity]():   enum(finding.Severities()...),
		reflect.TypeFor[finding.Suppressor](): enum(suppressors()...),
		reflect.TypeFor[finding.Type]():       enum(types...),
	}
	reflector.Mapper = func(t reflect.Type) *generator.Schema {
		if s := enums[t]; s != nil {
			return new(*s)
		}
		return nil
	}
	schema := reflector.Reflect(finding.Report{})
	schema.Title = "The JSON report of vestige replay and vestige audit"
	schema.Properties.Value("schemaVersion").Const = finding.SchemaVersion
	var text strings.Builder
	if err := WriteJSON(&text, schema); err != nil {
		t.Fatal(err)
	}
	matchFile(t, "schemas/report.schema.json", text.String())
}

func TestJSONFollowsThePublishedSchema(t *testing.T) {
	for _, r := range []*finding.Report{sample(), audited()} {
		text := render(t, r, JSON, Options{})
		if err := schematest.Validate("report", text); err != nil {
			t.Error(err)
		}
		if schematest.Validate("report", strings.Replace(text, `"critical"`, `"grave"`, 1)) == nil {
			t.Error("the schema allows an unknown severity")
		}
	}
}
