package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/vestige-k8s/vestige/internal/civalues"
	"github.com/vestige-k8s/vestige/internal/finding"
	"github.com/vestige-k8s/vestige/internal/replay"
	"github.com/vestige-k8s/vestige/internal/verify"
)

// runFlags ask for more runs than the one replay: with other values, and on a real server.
type runFlags struct {
	ciValues, verify bool
	binDir           string
}

func (f *runFlags) add(flags *pflag.FlagSet) {
	flags.BoolVar(&f.ciValues, "ci-values", false, "also replay a chart with each of the target's ci/*-values.yaml")
	flags.BoolVar(&f.verify, "verify", false, "run each finding's route on a throwaway kube-apiserver and etcd, and mark it confirmed or not")
	flags.StringVar(&f.binDir, "verify-bin-dir", "", "the `DIR` that holds kube-apiserver and etcd (default $KUBEBUILDER_ASSETS, PATH, then .tools/bin)")
}

// report runs the replay, and whatever else the flags ask for.
func (f *runFlags) report(cmd *cobra.Command, engine *replay.Engine) (report *finding.Report, err error) {
	if !f.verify {
		return f.each(cmd.Context(), engine, func(ctx context.Context, engine *replay.Engine) (*finding.Report, error) { return engine.Report(ctx) })
	}
	verifier := verify.Verifier{Progress: cmd.ErrOrStderr()}
	if verifier.Binaries, err = verify.FindBinaries(f.binDir); err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, verifier.Close()) }()
	return f.each(cmd.Context(), engine, func(ctx context.Context, engine *replay.Engine) (*finding.Report, error) {
		report, err := engine.Report(ctx)
		if err != nil {
			return nil, err
		}
		return report, verifier.Verify(ctx, engine, report)
	})
}

func (f *runFlags) each(ctx context.Context, engine *replay.Engine, run civalues.Reporter) (*finding.Report, error) {
	if f.ciValues {
		return civalues.Report(ctx, engine, run)
	}
	return run(ctx, engine)
}
