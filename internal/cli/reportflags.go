package cli

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/report"
	"github.com/vestige-k8s/vestige/internal/report/waiver"
	"github.com/vestige-k8s/vestige/internal/sys/atomicfile"
)

// reportFlags are the flags of every command that makes a finding.Report.
type reportFlags struct {
	outputFlags
	config        configFlag
	baselinePath  string
	writeBaseline bool
	baseline      *waiver.Baseline
}

func (f *reportFlags) add(flags *pflag.FlagSet) {
	f.outputFlags.add(flags)
	f.config.add(flags)
	flags.StringVar(&f.baselinePath, "baseline", "", "do not fail on the findings recorded in this `FILE`")
	flags.BoolVar(&f.writeBaseline, "write-baseline", false, "record this run's findings in the file that --baseline names")
}

// validate reads waivers and the baseline before the work, so that a fault in them does not cost a whole run.
func (f *reportFlags) validate() error {
	if err := f.config.load(); err != nil {
		return err
	}
	switch {
	case f.writeBaseline && f.baselinePath == "":
		return errors.New("--write-baseline needs a file; write it as --baseline FILE --write-baseline")
	case f.baselinePath == "":
		return nil
	}
	data, err := readFile(f.baselinePath, report.MaxSavedSize)
	switch missing := errors.Is(err, fs.ErrNotExist); {
	case f.writeBaseline && (missing || err == nil && len(data) == 0):
		return nil
	case missing:
		return fmt.Errorf("%w; add --write-baseline to create it", err)
	case err != nil:
		return err
	}
	// Also before writing, so that a slip in the name cannot overwrite some other file.
	if f.baseline, err = waiver.ParseBaseline(f.baselinePath, data); err != nil && f.writeBaseline {
		return fmt.Errorf("%w; delete the file if it may be overwritten", err)
	}
	return err
}

// finish applies waivers and the baseline, and writes the report.
func (f *reportFlags) finish(cmd *cobra.Command, r *finding.Report) error {
	r.Normalize()
	if f.config.file != nil {
		waiver.Apply(r, f.config.file.Waivers, time.Now())
	}
	if f.writeBaseline {
		if err := f.saveBaseline(cmd, r); err != nil {
			return err
		}
	}
	if f.baseline != nil {
		f.baseline.Apply(r)
	}
	return f.write(cmd, r)
}

func (f *reportFlags) saveBaseline(cmd *cobra.Command, r *finding.Report) error {
	if f.incomplete.refuses(r.Unread) {
		printWarning(cmd.ErrOrStderr(), f.baselinePath+" was not written, as it would lack the findings in what is unread; --allow-incomplete writes it anyway")
		return nil
	}
	f.baseline = waiver.NewBaseline(r)
	var data bytes.Buffer
	if err := report.WriteJSON(&data, f.baseline); err != nil {
		return err
	}
	if err := atomicfile.Write(f.baselinePath, data.Bytes(), 0o644); err != nil {
		return err
	}
	fmt.Fprintf(cmd.ErrOrStderr(), "Recorded %s in %s.\n", report.Count(len(f.baseline.Findings), "finding"), report.Safe(f.baselinePath))
	return nil
}
