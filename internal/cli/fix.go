package cli

import (
	"fmt"

	"github.com/spf13/cobra"
)

func newFixCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "fix",
		Short: "Remove residue, in the manifests or in a cluster",
		Example: `  vestige fix manifests ./releases
  vestige fix cluster --history ./releases`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return fmt.Errorf("say what to fix: manifests, cluster or undo; see '%s --help'", cmd.CommandPath())
		},
	}
	cmd.AddCommand(newFixManifestsCommand(), newFixClusterCommand(), newFixUndoCommand())
	return cmd
}
