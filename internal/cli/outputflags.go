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

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/report"
	"github.com/vestige-k8s/vestige/internal/source/gitrepo"
)

// outputFlags say how a report is shown, and when it fails the run.
type outputFlags struct {
	output     report.Format
	failOn     finding.Severity
	all        bool
	incomplete incompleteFlag
}

func (f *outputFlags) add(flags *pflag.FlagSet) {
	f.output = report.Text
	output := choice[report.Format]{&f.output, report.Formats()}
	flags.VarP(output, "output", "o", "the report's `FORMAT`: "+output.list())
	addFailOn(flags, &f.failOn)
	f.incomplete.add(flags)
	flags.BoolVar(&f.all, "all", false, "show every finding in full, bookkeeping too")
}

// addTextOrJSON adds -o for the commands whose result is not a report of findings.
func addTextOrJSON(flags *pflag.FlagSet, format *report.Format) {
	*format = report.Text
	output := choice[report.Format]{format, []report.Format{report.Text, report.JSON}}
	flags.VarP(output, "output", "o", "the result's `FORMAT`: "+output.list())
}

func addFailOn(flags *pflag.FlagSet, floor *finding.Severity) {
	*floor = finding.Medium
	value := choice[finding.Severity]{floor, finding.Severities()}
	flags.Var(value, "fail-on", "exit 1 on a finding of this `SEVERITY` or worse: "+value.list())
}

// write prints the report, and returns its verdict as an error unless the run passes.
func (f *outputFlags) write(cmd *cobra.Command, r *finding.Report) error {
	r.FailOn, r.AllowIncomplete = f.failOn, f.incomplete.allow
	options := terminal(cmd.OutOrStdout())
	options.All, options.Checkout = f.all, gitrepo.Checkout()
	if err := report.Write(cmd.OutOrStdout(), masked(cmd, r), f.output, options); err != nil {
		return fmt.Errorf("cannot write the report: %w", err)
	}
	return f.incomplete.status(r.Fails(r.FailOn), r.Unread)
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

// terminal returns the options for text that goes to w: its colour and width if it is a terminal.
func terminal(w io.Writer) report.Options {
	file, ok := w.(*os.File)
	if !ok || !term.IsTerminal(int(file.Fd())) {
		return report.Options{}
	}
	width, _, _ := term.GetSize(int(file.Fd()))
	return report.Options{Color: os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb", Width: width}
}

func newPage(w io.Writer) *report.Page { return report.NewPage(w, terminal(w)) }

// printWarning tells of something that does not stop the command.
func printWarning(w io.Writer, text string) { fmt.Fprintln(w, "warning:", report.Safe(text)) }
