package cli

import (
	"errors"

	"github.com/spf13/cobra"
)

func newFixCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "fix",
		Short: "Remove what upgrades left behind, in the manifests or in a cluster",
		Example: `  vestige fix manifests ./releases
  vestige fix cluster --history ./releases`,
		// cobra checks the arguments only of a command that can run.
		Args: func(*cobra.Command, []string) error { return errors.New("say what to fix: manifests, cluster or undo") },
		Run:  func(*cobra.Command, []string) {},
	}
	cmd.AddCommand(newFixManifestsCommand(), newFixClusterCommand(), newFixUndoCommand())
	return cmd
}
