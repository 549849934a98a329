package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/vestige-k8s/vestige/internal/command/demo"
)

func newDemoCommand() *cobra.Command {
	var output outputFlags
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Replay a small built-in history that has the run-level bug",
		Long:  "Demo replays a built-in history. It needs no files and no cluster, and exits 0 though it has findings.",
		Example: `  vestige demo
  vestige demo -o json`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			result, err := demo.Report(cmd.Context())
			if err != nil {
				return err
			}
			fmt.Fprint(cmd.ErrOrStderr(), demo.Introduction, "\n")
			if err := output.write(cmd, result); !errors.Is(err, errFindings) {
				return err
			}
			return nil
		},
	}
	output.add(cmd.Flags())
	cmd.Flags().Lookup("allow-incomplete").Hidden = true // the demo is always whole
	cmd.Flags().Lookup("fail-on").Usage = "the `SEVERITY` from which the report says that the run failed"
	return cmd
}
