package cli

import (
	"errors"

	"github.com/spf13/pflag"

	"github.com/vestige-k8s/vestige/internal/core/finding"
)

// errIncomplete ends a command that has printed its result, and what it could not read, with exitFailure.
var errIncomplete = errors.New("incomplete: not everything could be read; to accept that, pass --allow-incomplete")

// incompleteFlag is --allow-incomplete.
type incompleteFlag struct{ allow bool }

func (f *incompleteFlag) add(flags *pflag.FlagSet) {
	flags.BoolVar(&f.allow, "allow-incomplete", false, "accept a result for which something could not be read, instead of exiting 2")
}

// refuses reports whether something is unread that the user has not accepted.
func (f *incompleteFlag) refuses(unread []finding.Unread) bool { return len(unread) > 0 && !f.allow }

// status turns a verdict into the command's error. Findings come before what is unread.
func (f *incompleteFlag) status(failed bool, unread []finding.Unread) error {
	switch {
	case failed:
		return errFindings
	case f.refuses(unread):
		return errIncomplete
	}
	return nil
}
