package cli

import (
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/vestige-k8s/vestige/internal/command/fixmanifests"
	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/report"
	"github.com/vestige-k8s/vestige/internal/report/waiver"
	"github.com/vestige-k8s/vestige/internal/sys/editfile"
)

type fixManifestsFlags struct {
	history historyFlags
	config  configFlag
	// shared are the flags that mean what they do in replay, and so may come from the configuration file.
	shared     *pflag.FlagSet
	options    fixmanifests.Options
	failOn     finding.Severity
	output     report.Format
	write      bool
	incomplete incompleteFlag
}

func newFixManifestsCommand() *cobra.Command {
	f := fixManifestsFlags{shared: pflag.NewFlagSet("replay", pflag.ContinueOnError)}
	cmd := &cobra.Command{
		Use:   "manifests SOURCE...",
		Short: "Edit the target release so that an upgrade removes the residue",
		Long: `Fix manifests prints a diff of the edits to the target release that make upgraded
clusters match a fresh install. With --write it edits the files, and keeps their comments
and layout. It does not edit a chart's templates, but prints the change for you to make.

The edited release is replayed first. An edit that would harm any cluster is withheld.

The exit status is 1 while the files on disk have a finding at or above --fail-on.
Otherwise it is 2 if some input could not be read, and --write then writes nothing.`,
		Example: `  vestige fix manifests ./releases
  vestige fix manifests ./releases --write
  vestige fix manifests ./payloads --to 4.11 --delete-orphans --min-severity medium --write`,
		RunE: f.run,
	}
	f.history.addRoutes(f.shared)
	f.history.add(f.shared)
	addFailOn(f.shared, &f.failOn)
	f.incomplete.add(f.shared)
	flags := cmd.Flags()
	flags.AddFlagSet(f.shared)
	f.config.add(flags)
	flags.BoolVar(&f.write, "write", false, "edit the target's files, instead of printing a diff")
	flags.BoolVar(&f.options.DeleteOrphans, "delete-orphans", false, "add delete manifests for orphans that are certain or named with --only, but never for a CRD, Namespace, claim or volume")
	flags.StringSliceVar(&f.options.Only, "only", nil, "repair only the finding with this `ID`, even if that is not proven safe (repeatable)")
	flags.StringSliceVar(&f.options.Accept, "accept", nil, "make an edit even if some cluster would then break this `RULE` (repeatable)")
	f.options.Floor = finding.Low
	flags.Var(choice[finding.Severity]{&f.options.Floor, finding.Severities()}, "min-severity", "repair the findings of this `SEVERITY` or worse")
	addTextOrJSON(flags, &f.output)
	return cmd
}

func (f *fixManifestsFlags) run(cmd *cobra.Command, sources []string) error {
	sources, err := f.config.apply(f.shared, sources)
	if err != nil {
		return err
	}
	s, err := f.history.open(cmd, sources)
	if err != nil {
		return err
	}
	f.options.Replay, f.options.Profile, f.options.Open = f.history.replay, f.history.source.Payload.Profile, editfile.Under
	f.options.Waive = func(r *finding.Report) { waiver.Apply(r, f.config.file.Waivers, time.Now()) }
	plan, err := fixmanifests.New(cmd.Context(), s.History, f.options)
	if err != nil {
		return err
	}
	onDisk := plan.Before
	f.write = f.write && !f.incomplete.refuses(plan.Unread)
	if f.write {
		if err := editfile.Write(plan.Changes); err != nil {
			return err
		}
		onDisk = plan.After
	}
	if err := f.print(cmd, masked(cmd, plan)); err != nil {
		return err
	}
	return f.incomplete.status(onDisk.Fails(f.failOn), plan.Unread)
}

func (f *fixManifestsFlags) print(cmd *cobra.Command, plan *fixmanifests.Plan) error {
	out := cmd.OutOrStdout()
	if f.output == report.JSON {
		return report.WriteJSON(out, struct {
			*fixmanifests.Plan
			Written bool `json:"written"`
		}{plan, f.write})
	}
	if f.write || len(plan.Changes) == 0 {
		return plan.WriteText(out, f.write, terminal(out))
	}
	// Standard output holds the diff alone, so that it can go to patch.
	if err := printChanges(out, plan.Changes); err != nil {
		return err
	}
	return plan.WriteText(cmd.ErrOrStderr(), false, terminal(cmd.ErrOrStderr()))
}
