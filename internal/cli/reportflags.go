package cli

import (
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/term"

	"github.com/vestige-k8s/vestige/internal/finding"
	"github.com/vestige-k8s/vestige/internal/report"
)

// reportFlags are the flags of every command that ends in a finding.Report.
type reportFlags struct {
	output, failOn string
	all            bool
}

func (f *reportFlags) add(flags *pflag.FlagSet) {
	flags.StringVarP(&f.output, "output", "o", string(report.Text), "report `format`: "+strings.Join(report.Formats(), ", "))
	flags.StringVar(&f.failOn, "fail-on", string(finding.Medium), "exit 1 on a finding of this `severity` or worse: critical, high, medium, low, info")
	flags.BoolVar(&f.all, "all", false, "show every finding in full, bookkeeping too")
}

// validate runs before the work, so that a typing error does not cost a whole run.
func (f *reportFlags) validate() error {
	if _, err := report.ParseFormat(f.output); err != nil {
		return fmt.Errorf("--output: %w", err)
	}
	if _, err := finding.ParseSeverity(f.failOn); err != nil {
		return fmt.Errorf("--fail-on: %w", err)
	}
	return nil
}

// finish writes the report, and returns errFindings if it fails the run.
func (f *reportFlags) finish(cmd *cobra.Command, r *finding.Report) error {
	r.Normalize()
	options := report.Options{All: f.all, FailOn: finding.Severity(f.failOn)}
	options.Color, options.Width = terminal(cmd.OutOrStdout())
	if err := report.Write(cmd.OutOrStdout(), r, report.Format(f.output), options); err != nil {
		return fmt.Errorf("cannot write the report: %w", err)
	}
	if r.Fails(options.FailOn) {
		return errFindings
	}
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
