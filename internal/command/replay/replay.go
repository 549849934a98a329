// Package replay is the replay command: the scenario that the user asks for, and the runs beside it.
package replay

import (
	"context"
	"errors"
	"io"

	"github.com/vestige-k8s/vestige/internal/command/verify"
	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/sim/replay"
	"github.com/vestige-k8s/vestige/internal/sim/scenario"
)

// Options are the settings of the command.
type Options struct {
	// Scenario made the scenario that Run is given.
	Scenario scenario.Options
	// CIValues also replays a chart with each of the target's ci/*-values.yaml.
	CIValues bool
	// Verify runs each finding's route on a real server, whose programs are in BinDir.
	Verify   bool
	BinDir   string
	Progress io.Writer
}

// runner turns scenarios into reports.
type runner struct {
	options  Options
	verifier *verify.Verifier
}

// Run replays a scenario, and whatever else the options ask for.
func Run(ctx context.Context, s *scenario.Scenario, options Options) (report *finding.Report, err error) {
	r := runner{options: options}
	if options.Verify {
		binaries, findErr := verify.FindBinaries(options.BinDir)
		if findErr != nil {
			return nil, findErr
		}
		r.verifier = &verify.Verifier{Binaries: binaries, Progress: options.Progress}
		defer func() { err = errors.Join(err, r.verifier.Close()) }()
	}
	report, err = r.report(ctx, s)
	if err == nil && options.CIValues {
		err = r.addCIValues(ctx, s, report)
	}
	return report, err
}

func (r runner) report(ctx context.Context, s *scenario.Scenario) (*finding.Report, error) {
	engine, err := replay.New(s)
	if err != nil {
		return nil, err
	}
	report, err := engine.Report(ctx)
	if err == nil && r.verifier != nil {
		err = r.verifier.Verify(ctx, engine, report)
	}
	return report, err
}
