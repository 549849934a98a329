package cli

import (
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/vestige-k8s/vestige/internal/cluster/guard"
	"github.com/vestige-k8s/vestige/internal/command/fixcluster"
	"github.com/vestige-k8s/vestige/internal/report"
	"github.com/vestige-k8s/vestige/internal/report/waiver"
	"github.com/vestige-k8s/vestige/internal/sys/interrupt"
)

type fixClusterFlags struct {
	subject    auditFlags
	config     configFlag
	output     summaryFlag
	request    fixcluster.Request
	adopt      []string
	apply      bool
	undoFile   string
	incomplete incompleteFlag
}

func newFixClusterCommand() *cobra.Command {
	var f fixClusterFlags
	cmd := &cobra.Command{
		Use:   "cluster [ID...]",
		Short: "Remove what upgrades left in a live cluster, and save an undo file",
		Long: `Fix cluster audits the cluster and prints a plan. With --apply it carries the plan out.

It removes a field, a list item or an orphan only if this cluster got it from an earlier
release, the current release does not ship it, and nobody else's data goes with it. To
repair any other finding, name its ID. It also sets the fields that an upgrade never
delivered, and gives a field manager to objects that have none.

Each write is dry-run first and guarded by resourceVersion and UID, and an undo file is
on disk before the first one. A change that would get a pod refused is withheld.

The exit status is 1 if a change was withheld, and 2 if the command failed or some input
could not be read. With unread input, --apply changes nothing.`,
		Example: `  # What would be removed, going by Helm's records?
  vestige fix cluster

  # Remove what these releases left, the objects that they dropped included
  vestige fix cluster --history ./releases --delete-orphans --apply

  # End a bypass that no release shipped, by the ID that audit gave it
  vestige fix cluster 5f0c2a9d41e7 --apply

  # Give an untracked object that no manifest holds an owner
  vestige fix cluster --adopt configmap/shop/ca --manager shop-operator --apply`,
		RunE: f.run,
	}
	flags := cmd.Flags()
	flags.BoolVar(&f.apply, "apply", false, "make the changes")
	flags.StringSliceVar(&f.request.IDs, "id", nil, "repair only the finding with this `ID`, even if that is not proven safe; the same as an argument (repeatable)")
	flags.BoolVar(&f.request.DeleteOrphans, "delete-orphans", false, "delete the objects that the releases dropped; never a CRD, Namespace, claim or volume")
	flags.StringArrayVar(&f.adopt, "adopt", nil, "adopt this untracked `OBJECT`, as KIND/NAMESPACE/NAME or KIND/NAME (repeatable)")
	flags.StringVar(&f.request.Manager, "manager", "", "the `NAME` of the field manager that adopts (default the applier's)")
	flags.StringVar(&f.undoFile, "undo-file", "", "save what is needed to undo the changes in this `FILE` (default vestige-undo-TIME.json)")
	f.subject.add(cmd)
	flags.Lookup("to").Usage = "if the cluster records no version, assume that it is at this `VERSION` or an older one"
	f.config.add(flags)
	f.incomplete.add(flags)
	f.output.add(flags)
	return cmd
}

func (f *fixClusterFlags) validate() error {
	for _, id := range f.request.IDs {
		if raw, err := hex.DecodeString(id); err != nil || len(raw) != 6 {
			return fmt.Errorf("%q is not a finding's ID, which vestige audit prints as 12 hexadecimal digits; releases go after --history", id)
		}
	}
	if len(f.adopt) > 0 && f.request.Manager == "" {
		return errors.New("--adopt needs --manager, the field manager that is to own the object")
	}
	return f.config.load()
}

func (f *fixClusterFlags) run(cmd *cobra.Command, ids []string) error {
	f.request.IDs = append(f.request.IDs, ids...)
	if err := f.validate(); err != nil {
		return err
	}
	f.subject.options.NoLookahead = true
	audited, err := f.subject.run(cmd)
	if err != nil {
		return err
	}
	waiver.Apply(audited.Report, f.config.file.Waivers, time.Now())
	for _, reference := range f.adopt {
		id, err := fixcluster.Resolve(cmd.Context(), f.subject.client, reference, f.subject.namespace)
		if err != nil {
			return fmt.Errorf("--adopt: %w", err)
		}
		f.request.Adopt = append(f.request.Adopt, id)
	}
	// What is unread may be the workload that a change would stop.
	if f.apply && !f.incomplete.refuses(audited.Report.Unread) {
		f.request.UndoFile = cmp.Or(f.undoFile, guard.NewUndoName())
	}
	defer interrupt.Hold()()
	summary, err := fixcluster.Run(cmd.Context(), f.subject.client, audited, f.request)
	if err := f.output.finish(cmd, summary, err); err != nil {
		return err
	}
	return f.incomplete.status(false, audited.Report.Unread)
}

// summaryFlag is -o for the commands that change a cluster.
type summaryFlag struct{ format report.Format }

func (f *summaryFlag) add(flags *pflag.FlagSet) { addTextOrJSON(flags, &f.format) }

// finish prints what was done, even by a run that failed midway.
func (f *summaryFlag) finish(cmd *cobra.Command, summary *fixcluster.Summary, failure error) error {
	maskPlan(cmd)
	summary = masked(cmd, summary)
	var err error
	switch {
	case summary == nil:
	case f.format == report.JSON:
		err = report.WriteJSON(cmd.OutOrStdout(), summary)
	default:
		err = summary.WriteText(newPage(cmd.OutOrStdout()))
	}
	err = errors.Join(failure, err)
	if err == nil && summary.Withheld() {
		return errFindings
	}
	return err
}
