package history

import (
	"maps"

	"github.com/vestige-k8s/vestige/internal/core/object"
)

// Configurable is a Template that can say which values it takes.
type Configurable interface {
	Inputs() *Inputs
}

// Inputs is what a chart and its dependencies offer their users.
type Inputs struct {
	// Defaults hold each dependency's under its alias, whether or not it is enabled.
	Defaults Values
	// Texts are the files that can change a rendering.
	Texts []Text
	// Tests are the chart's ci/*-values.yaml, in name order.
	Tests []ValuesFile
	// Schema returns what values.schema.json says of a key, or nil.
	Schema func(object.Path) object.Object
	// Mentions reports whether a values file, schema or README has a word, if only in a comment.
	Mentions func(word string) bool
	// Line returns the line of a key in values.yaml, or of the nearest key above it; nil if there is no such file.
	Line func(object.Path) *object.Position
}

// Text is one file of a chart.
type Text struct {
	// File is its path from the release's root, and Name its path in its own chart.
	File, Name string
	Data       []byte
	// Scope is where its .Values lie among the user's.
	Scope object.Path
	// Conditions are the keys that turn its chart on.
	Conditions []object.Path
}

// ValuesFile is a file of values, or the reason that it cannot be read.
type ValuesFile struct {
	Name   string
	Values Values
	Err    error
}

// ValuesChange is values that lie over all others from one release on.
type ValuesChange struct {
	From   string
	Values Values
}

// Under returns these values with others laid over them. Maps merge, and anything else is replaced.
func (v Values) Under(over Values) Values {
	merged := make(Values, len(v)+len(over))
	maps.Copy(merged, v)
	for key, value := range over {
		below, isMap := merged[key].(map[string]any)
		if above, ok := value.(map[string]any); ok && isMap {
			value = map[string]any(Values(below).Under(above))
		}
		merged[key] = value
	}
	return merged
}

// GuardError is a refusal that a chart's author wrote, with fail or required.
type GuardError struct{ Err error }

func (e *GuardError) Error() string { return e.Err.Error() }
func (e *GuardError) Unwrap() error { return e.Err }

// ValuesAdvice ends the cause of a fault that other values may mend.
const ValuesAdvice = " (if the chart needs values, pass them with --values or --set)"
