package validation

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	openapi "k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	celconfig "k8s.io/apiserver/pkg/apis/cel"

	"github.com/vestige-k8s/vestige/internal/core/object"
)

// Schema checks custom resources with the server's own code, which it compiles at first use.
type Schema struct {
	// ComparesWithOld reports whether any CEL rule reads the old object.
	ComparesWithOld func() bool

	compiled func() (*compiled, error)
}

type compiled struct {
	values openapi.SchemaValidator
	// rules returns nil if there are none.
	rules func() *cel.Validator
}

// NewSchema returns the checks of a CRD's openAPIV3Schema.
func NewSchema(written object.Object) *Schema {
	return &Schema{
		ComparesWithOld: sync.OnceValue(func() bool { return anySchema(written, readsOld) }),
		compiled:        sync.OnceValues(func() (*compiled, error) { return compile(written) }),
	}
}

func readsOld(schema object.Object) bool {
	return slices.ContainsFunc(schema.Items("x-kubernetes-validations"), func(rule object.Object) bool {
		return strings.Contains(rule.Text("rule"), "oldSelf")
	})
}

// anySchema reports whether the test holds for a schema or one inside it.
func anySchema(schema object.Object, test func(object.Object) bool) bool {
	if schema == nil {
		return false
	}
	for name := range schema.Map("properties") {
		if anySchema(schema.Map("properties", name), test) {
			return true
		}
	}
	return test(schema) || anySchema(schema.Map("items"), test) || anySchema(schema.Map("additionalProperties"), test)
}

func compile(written object.Object) (*compiled, error) {
	external, err := object.To[apiextensionsv1.JSONSchemaProps](written)
	if err != nil {
		return nil, err
	}
	var props apiextensions.JSONSchemaProps
	if err := apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(external, &props, nil); err != nil {
		return nil, err
	}
	// This also rules out $ref, on which the validator panics.
	structural, err := structuralschema.NewStructural(&props)
	if err != nil {
		return nil, err
	}
	values, _, err := openapi.NewSchemaValidator(&props)
	rules := sync.OnceValue(func() *cel.Validator { return cel.NewValidator(structural, true, celconfig.PerCallLimit) })
	return &compiled{values, rules}, err
}

// Faults returns the faults of writing next over old, which is nil for a create.
// A schema that no server would accept finds none.
func (s *Schema) Faults(old, next object.Object) []Fault {
	if next == nil {
		return nil
	}
	c, err := s.compiled()
	if err != nil {
		return nil
	}
	faults := c.valueFaults(next)
	if slices.ContainsFunc(faults, isMistyped) {
		return faults
	}
	asCreate := c.ruleFaults(nil, next)
	if old == nil || slices.ContainsFunc(c.valueFaults(old), isMistyped) {
		return append(faults, asCreate...)
	}
	for _, fault := range c.ruleFaults(map[string]any(old), next) {
		before, _ := old.At(fault.At)
		after, _ := next.At(fault.At)
		byPlaceholder := !object.Equal(before, after) && !differs(before, after)
		fault.Immutable = !fault.Among(asCreate)
		if !byPlaceholder {
			faults = append(faults, fault)
		}
	}
	return faults
}

// CheckValues returns an object's faults but for those of CEL rules. A schema that no server would accept finds none.
func (s *Schema) CheckValues(o object.Object) error {
	var errs field.ErrorList
	if c, err := s.compiled(); err == nil {
		for _, fault := range c.valueFaults(o) {
			errs = append(errs, fault.Error)
		}
	}
	return errs.ToAggregate()
}

// isMistyped reports a value, such as a placeholder for a number, on which no rule can be evaluated.
func isMistyped(f Fault) bool { return f.Type == field.ErrorTypeTypeInvalid }

func (c *compiled) valueFaults(o object.Object) []Fault {
	return faultsOf(openapi.ValidateCustomResource(nil, map[string]any(o), c.values))
}

// ruleFaults takes old as the library does, which tells a create by an untyped nil.
func (c *compiled) ruleFaults(old any, next object.Object) []Fault {
	errs, _ := c.rules().Validate(context.Background(), nil, nil, map[string]any(next), old, celconfig.RuntimeCELCostBudget)
	return faultsOf(errs)
}

// faultsOf sorts the errors, which the libraries find in the order of maps. The first gives a finding its ID.
func faultsOf(errs field.ErrorList) []Fault {
	faults := make([]Fault, len(errs))
	for i, err := range errs {
		faults[i] = Fault{Error: err, At: ParsePath(err.Field)}
	}
	slices.SortFunc(faults, func(a, b Fault) int {
		return cmp.Or(slices.Compare(a.At, b.At), cmp.Compare(a.Error.Error(), b.Error.Error()))
	})
	return faults
}
