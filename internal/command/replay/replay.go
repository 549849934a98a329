// Package replay is the replay command: the scenario that the user asks for, and the runs beside it.
package replay

import (
	"context"
	"errors"
	"io"
	"slices"

	"github.com/vestige-k8s/vestige/internal/command/verify"
	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/sim/applier/argocd"
	"github.com/vestige-k8s/vestige/internal/sim/explore"
	"github.com/vestige-k8s/vestige/internal/sim/replay"
	"github.com/vestige-k8s/vestige/internal/sim/scenario"
)

// Options are the settings of the command.
type Options struct {
	// Scenario made the scenario that Run is given.
	Scenario scenario.Options
	// Also names further appliers to replay with.
	Also []string
	// Explore names the other configurations to try a chart's last hop in, and ExploreLimit bounds them.
	Explore      []explore.Kind
	ExploreLimit int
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
func Run(ctx context.Context, s *scenario.Scenario, options Options) (*finding.Report, error) {
	usesArgoCD := slices.Contains(options.Also, argocd.Name) ||
		slices.ContainsFunc(s.Operations, func(o *scenario.Operation) bool { return o.Tool.Traits().Name == argocd.Name })
	if len(options.Scenario.ArgoCD.SyncOptions) > 0 && !usesArgoCD {
		return nil, errors.New("--sync-option is for Argo CD: add --applier argocd or --also argocd")
	}
	return withRunner(options, func(r runner) (*finding.Report, error) {
		report, err := r.reportInstallable(ctx, s)
		if err == nil && len(options.Also) > 0 {
			err = r.addAppliers(ctx, s, report)
		}
		if err == nil {
			report.Unread = finding.SortUnread(append(report.Unread, unreadCharts(s, report.Target)...))
		}
		return report, err
	})
}

// withRunner keeps the server of --verify for as long as the work takes.
func withRunner(options Options, work func(runner) (*finding.Report, error)) (report *finding.Report, err error) {
	r := runner{options: options}
	if options.Verify {
		binaries, findErr := verify.FindBinaries(options.BinDir)
		if findErr != nil {
			return nil, findErr
		}
		r.verifier = &verify.Verifier{Binaries: binaries, Progress: options.Progress}
		defer func() { err = errors.Join(err, r.verifier.Close()) }()
	}
	return work(r)
}

// reportInstallable starts again without an old release that the applier turns out not to install.
func (r runner) reportInstallable(ctx context.Context, s *scenario.Scenario) (*finding.Report, error) {
	report, err := r.reportAll(ctx, s)
	if old, ok := errors.AsType[*replay.UninstallableError](err); ok && slices.Contains(s.History.Releases, old.Release) && old.Release != s.Routes.Operations.Last().Release {
		if rest, fault := s.History.Without([]history.Omission{old.Omission}); fault == nil {
			return r.reportAnew(ctx, rest)
		}
	}
	return report, err
}

// reportAll is everything that one choice of appliers shows.
func (r runner) reportAll(ctx context.Context, s *scenario.Scenario) (*finding.Report, error) {
	report, err := r.report(ctx, s)
	if err == nil && slices.Contains(s.Routes.Paths, scenario.FailedPath) {
		err = r.addFailures(ctx, s, report)
	}
	if err == nil && slices.Contains(s.Routes.Paths, scenario.RollbackPath) {
		err = r.addRollback(ctx, s, report)
	}
	if err == nil && r.options.CIValues {
		err = r.addCIValues(ctx, s, report)
	}
	if err == nil {
		err = r.addValues(ctx, s, report)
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
