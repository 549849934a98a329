package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/vestige-k8s/vestige/internal/command/replay"
	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/report/mask"
	"github.com/vestige-k8s/vestige/internal/sim/explore"
	"github.com/vestige-k8s/vestige/internal/sim/scenario"
	"github.com/vestige-k8s/vestige/internal/source/gitops"
)

func newReplayCommand() *cobra.Command {
	var (
		history historyFlags
		output  reportFlags
		options replay.Options
		newOnly bool
		kinds   []string
		gitOps  replay.GitOps
	)
	cmd := &cobra.Command{
		Use:   "replay SOURCE...",
		Short: "Replay every upgrade history offline and report what is left behind",
		Long: `Replay installs each release in memory, upgrades it to the target, and compares the
result with a fresh install of the target. It contacts no cluster.

A SOURCE is a directory with one subdirectory for each version, a path in a git
repository with tags, a Helm repository or OCI chart, an OpenShift release image,
or an OLM catalog. Several sources merge, in version order.

A SOURCE can also be a file with a Flux HelmRelease or an Argo CD Application. Its
commits are then the history, and replay says what the working tree's change will do.`,
		Example: `  # Does the working tree break anyone who installed a tagged release?
  vestige replay ./charts/app

  # Plain manifests that moved from kubectl to server-side apply in 2.0.0
  vestige replay ./releases --applier kubectl --applier 2.0.0=ssa

  # For the users of Helm 4, Argo CD and Flux too, and can they go back?
  vestige replay ./charts/app --also helm4,argocd,flux --prune --paths chain,direct,rollback

  # In each configuration that the chart is tested in, checked on a real API server
  vestige replay ./charts/app --ci-values --verify

  # One birth, one target, as JSON
  vestige replay ./payloads --born 4.3 --to 4.11 -o json`,
		RunE: func(cmd *cobra.Command, sources []string) error {
			sources, err := output.config.apply(cmd.Flags(), sources)
			if err != nil {
				return err
			}
			if err := output.validate(); err != nil {
				return err
			}
			if cmd.Flags().Changed("new-only") {
				history.replay.NewOnly = &newOnly
			}
			history.replay.Detours = true
			if options.Explore, err = explore.ParseKinds(kinds); err != nil {
				return err
			}
			if options.ExploreLimit < 0 {
				return errors.New("--explore-limit cannot be negative; to try nothing, pass --explore none")
			}
			gitOps.Paths, gitOps.Source = sources, history.source
			var result *finding.Report
			if gitOps.Applies() {
				result, err = runGitOps(cmd, &history, gitOps, options)
			} else {
				result, err = runReplay(cmd, &history, sources, options)
			}
			if err != nil {
				return err
			}
			return output.finish(cmd, result)
		},
	}
	history.addRoutes(cmd.Flags())
	history.add(cmd.Flags())
	cmd.Flags().BoolVar(&newOnly, "new-only", false, "fail only on findings that the release before the target lacked (default if the target is a working tree)")
	cmd.Flags().StringVar(&gitOps.ChangedSince, "changed-since", "", "check each HelmRelease and Application in the given folders that has changed since this branch or commit `REF`")
	cmd.Flags().StringSliceVar(&options.Also, "also", nil, "replay once more with each applier of this `LIST`, and report each finding once")
	cmd.Flags().StringSliceVar(&kinds, "explore", []string{"all"}, "the other values to try a chart's last hop with: a `LIST` of ci, toggles, keys, reuse and name, or none")
	cmd.Flags().IntVar(&options.ExploreLimit, "explore-limit", 0, "try at most `N` toggles, keys and ci files (default up to 500, by the chart's size)")
	cmd.Flags().BoolVar(&options.CIValues, "ci-values", false, "also replay a chart's whole history with each of the target's ci/*-values.yaml")
	cmd.Flags().BoolVar(&options.Verify, "verify", false, "run each finding's route on a throwaway kube-apiserver and etcd, and mark it confirmed or not")
	cmd.Flags().StringVar(&options.BinDir, "verify-bin-dir", "", "the `DIR` that holds kube-apiserver and etcd (default $KUBEBUILDER_ASSETS, PATH, then .tools/bin)")
	output.add(cmd.Flags())
	return cmd
}

func runReplay(cmd *cobra.Command, history *historyFlags, sources []string, options replay.Options) (*finding.Report, error) {
	s, err := history.open(cmd, sources)
	options.Scenario, options.Progress = history.replay, cmd.ErrOrStderr()
	if refused, ok := errors.AsType[*scenario.RefusedError](err); ok {
		for _, op := range []*scenario.Operation{refused.From, refused.To} {
			addRelease(maskOf(cmd), op.Release, refused.Scenario.Env(op))
		}
		return replay.RunRefused(cmd.Context(), refused, options)
	}
	if err != nil {
		return nil, err
	}
	maskOf(cmd).AddSource(mask.Source{Holds: func(text string) bool { return text == explore.Marker }})
	return replay.Run(cmd.Context(), s, options)
}

func runGitOps(cmd *cobra.Command, flags *historyFlags, gitOps replay.GitOps, options replay.Options) (*finding.Report, error) {
	if err := flags.readValues(cmd); err != nil {
		return nil, err
	}
	options.Scenario, options.Progress, gitOps.Source.Progress = flags.replay, cmd.ErrOrStderr(), cmd.ErrOrStderr()
	m := maskOf(cmd)
	gitOps.Reading = func(revision *gitops.Revision, rendered *history.Release, env history.Env) {
		for _, values := range revision.AllValues() {
			m.AddValues(values)
		}
		m.AddSecrets(revision.Secrets...)
		if rendered != nil {
			addRelease(m, rendered, env)
		}
	}
	return replay.RunGitOps(cmd.Context(), gitOps, options)
}
