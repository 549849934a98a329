package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/vestige-k8s/vestige/internal/core/object"
)

// Error is a fault at a place in a file. Warnings have the same form.
type Error struct {
	object.Position
	Cause string
	limit bool
}

func (e *Error) Error() string { return e.String() + ": " + e.Cause }

func errorAt(line int, format string, args ...any) *Error {
	return &Error{Position: object.Position{Line: line}, Cause: fmt.Sprintf(format, args...)}
}

func limitAt(line int, format string, args ...any) *Error {
	e := errorAt(line, format, args...)
	e.limit = true
	return e
}

// TooDeep reports nesting beyond MaxDepth.
func TooDeep(line int) *Error {
	return limitAt(line, "nested deeper than the limit of %d levels", MaxDepth)
}

// BeyondLimit reports whether an error refuses a file for its size, depth or aliases.
func BeyondLimit(err error) bool {
	fault, ok := errors.AsType[*Error](err)
	return ok && fault.limit
}

// InFile returns a copy of an *Error that names a file, and any other error as it is.
func InFile(name string, err error) error {
	fault, ok := errors.AsType[*Error](err)
	if !ok {
		return err
	}
	named := *fault
	named.File = name
	return &named
}

// JSONFault gives an error of encoding/json its line. What names the thing that the file should be.
func JSONFault(name, what string, data []byte, err error) error {
	offset, cause := int64(0), err.Error()
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		offset = syntax.Offset
	} else if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		offset, cause = wrong.Offset, fmt.Sprintf("unexpected %s at %q", wrong.Value, wrong.Field)
	}
	line := 1 + bytes.Count(data[:min(offset, int64(len(data)))], []byte("\n"))
	return InFile(name, errorAt(line, "not %s: %s", what, cause))
}
