package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/vestige-k8s/vestige/internal/cluster/guard"
	"github.com/vestige-k8s/vestige/internal/command/fixcluster"
	"github.com/vestige-k8s/vestige/internal/sys/interrupt"
)

func newFixUndoCommand() *cobra.Command {
	var (
		cluster       clusterFlags
		output        summaryFlag
		dryRun, moved bool
	)
	cmd := &cobra.Command{
		Use:   "undo FILE",
		Short: "Reverse what fix cluster --apply did, or restore what apply removed",
		Long: `Fix undo restores the fields, field managers and objects in an undo file. What others
have written since stays. It is safe after a run that was killed, and safe to run twice.

The exit status is 1 if something could not be restored, and 2 if the command failed.`,
		Example: `  vestige fix undo vestige-undo-20260105-091500.json --dry-run
  vestige fix undo vestige-undo-20260105-091500.json`,
		Args: oneArgument("FILE, the one that 'vestige apply' or 'vestige fix cluster --apply' named"),
		RunE: func(cmd *cobra.Command, args []string) error {
			file, err := guard.ReadUndo(args[0])
			if err != nil {
				return err
			}
			client, err := cluster.connect(cmd.Context())
			if err != nil {
				return err
			}
			// UIDs guard every other change, but a deleted object would be created in any cluster.
			if file.Server != client.Host && file.Creates() && !moved {
				return fmt.Errorf("%s is for the cluster at %s, and this one is at %s; if they are the same, pass --same-cluster", args[0], file.Server, client.Host)
			}
			defer interrupt.Hold()()
			summary, err := fixcluster.Undo(cmd.Context(), client, file, dryRun)
			return output.finish(cmd, summary, err)
		},
	}
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "only show what would be restored")
	cmd.Flags().BoolVar(&moved, "same-cluster", false, "go on although the cluster's address differs from the one in the file")
	cluster.register(cmd)
	output.add(cmd.Flags())
	addShowValues(cmd.Flags())
	return cmd
}
