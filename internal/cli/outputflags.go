package cli

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/term"

	"github.com/vestige-k8s/vestige/internal/finding"
	"github.com/vestige-k8s/vestige/internal/report"
)

// outputFlags say how a report is shown, and when it fails the run.
type outputFlags struct {
	output report.Format
	failOn finding.Severity
	all    bool
}

func (f *outputFlags) add(flags *pflag.FlagSet) {
	f.output = report.Text
	output := choice[report.Format]{&f.output, report.Formats()}
	flags.VarP(output, "output", "o", "the report's `FORMAT`: "+output.list())
	addFailOn(flags, &f.failOn)
	flags.BoolVar(&f.all, "all", false, "show every finding in full, bookkeeping too")
}

func addFailOn(flags *pflag.FlagSet, floor *finding.Severity) {
	*floor = finding.Medium
	value := choice[finding.Severity]{floor, finding.Severities()}
	flags.Var(value, "fail-on", "exit 1 on a finding of this `SEVERITY` or worse: "+value.list())
}

// write prints the report, and returns errFindings if it fails the run.
func (f *outputFlags) write(cmd *cobra.Command, r *finding.Report) error {
	r.FailOn = f.failOn
	options := report.Options{All: f.all}
	options.Color, options.Width = terminal(cmd.OutOrStdout())
	if err := report.Write(cmd.OutOrStdout(), r, f.output, options); err != nil {
		return fmt.Errorf("cannot write the report: %w", err)
	}
	if r.Fails(r.FailOn) {
		return errFindings
	}
	return nil
}

// choice is a flag that takes one of a few words.
type choice[T ~string] struct {
	into    *T
	allowed []T
}

func (c choice[T]) Type() string   { return "string" }
func (c choice[T]) String() string { return string(*c.into) }
func (c choice[T]) list() string   { return strings.Join(c.Choices(), ", ") }

func (c choice[T]) Choices() []string {
	words := make([]string, len(c.allowed))
	for i, word := range c.allowed {
		words[i] = string(word)
	}
	return words
}

func (c choice[T]) Set(word string) error {
	if !slices.Contains(c.allowed, T(word)) {
		return fmt.Errorf("choose from %s", c.list())
	}
	*c.into = T(word)
	return nil
}

// terminal says whether w takes colour, and how wide it is; 0 if it is no terminal.
func terminal(w io.Writer) (color bool, width int) {
	file, ok := w.(*os.File)
	if !ok || !term.IsTerminal(int(file.Fd())) {
		return false, 0
	}
	width, _, _ = term.GetSize(int(file.Fd()))
	return os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb", width
}
