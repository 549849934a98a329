package scenario

import (
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"

	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/manifest"
)

// RefusedError is a target that does not render with the user's values, though the release before it does. That
// is an answer and not a fault in the input: explore.CheckValues makes a finding of it.
type RefusedError struct {
	// Scenario has no routes.
	Scenario *Scenario
	From, To *Operation
	Err      error
}

func (e *RefusedError) Error() string { return e.Err.Error() }
func (e *RefusedError) Unwrap() error { return e.Err }

// refusal marks the target's fault as a RefusedError, unless no values could mend it, or nobody gave any and the chart asks for none.
func (s *Scenario) refusal(target *Operation, cause error) error {
	at := slices.Index(s.Operations, target)
	err := history.Fault(s.History.Releases, at, cause)
	_, broken := errors.AsType[*history.BrokenError](err)
	if at < 1 || len(target.Values) == 0 && !asksForValues(cause) || broken || errors.Is(err, history.ErrNoDependency) {
		return err
	}
	from := s.Operations[at-1]
	if _, fault := from.Render(s.Env(from)); fault != nil {
		return s.withWorkingValues(target, err)
	}
	return &RefusedError{s, from, target, err}
}

// asksForValues reports whether a fault is the chart's own check of its values.
func asksForValues(err error) bool {
	_, guarded := errors.AsType[*history.GuardError](err)
	fault, located := errors.AsType[*manifest.Error](err)
	return guarded || located && path.Base(fault.File) == "values.schema.json"
}

// withWorkingValues names the first of the chart's own ci files that it renders with, for a user who gave no values.
func (s *Scenario) withWorkingValues(target *Operation, err error) error {
	chart, isChart := target.Template.(history.Configurable)
	if !isChart || len(target.Values) > 0 || target.Dir == "" {
		return err
	}
	env := s.Env(target)
	for _, file := range chart.Inputs().Tests {
		env.Values = file.Values
		if _, fault := target.Render(env); fault == nil {
			return fmt.Errorf("%w\nIt renders with --values %s", err, filepath.Join(target.Dir, file.Name))
		}
	}
	return err
}

// changeValues lays each change over the values of its release and of all later ones.
func (s *Scenario) changeValues(changes []history.ValuesChange) error {
	changes = slices.Clone(changes)
	slices.SortStableFunc(changes, func(a, b history.ValuesChange) int { return history.CompareNames(a.From, b.From) })
	for _, change := range changes {
		schedule, err := s.schedule("--values", []string{change.From + "=changed"})
		if err != nil {
			return err
		}
		var values history.Values
		for _, o := range s.Operations {
			// Once in force it stays, also for a working tree. Equal values stay one map.
			if values == nil && schedule.At(o.Name) != "" {
				values = o.Values.Under(change.Values)
			}
			if values != nil {
				o.Values = values
			}
		}
	}
	return nil
}
