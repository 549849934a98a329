package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/vestige-k8s/vestige/internal/command/demo"
)

func newDemoCommand() *cobra.Command {
	var output outputFlags
	cmd := &cobra.Command{
		Use:   "demo [chart|openshift]",
		Short: "Replay a small built-in history of a chart or of an OpenShift payload",
		Long: `Demo replays a built-in history. It needs no files and no cluster, and exits 0 although
it has findings.

In the chart demo, a renamed value deletes a PersistentVolumeClaim. In the openshift demo,
which is the default, a dropped label stays on old clusters and stops a pod.`,
		Example: `  vestige demo chart
  vestige demo
  vestige demo -o json`,
		Args:      cobra.MatchAll(cobra.MaximumNArgs(1), cobra.OnlyValidArgs),
		ValidArgs: []string{"chart", "openshift"},
		RunE: func(cmd *cobra.Command, args []string) error {
			history, err := demo.Find(strings.Join(args, ""))
			if err != nil {
				return err
			}
			result, err := history.Report(cmd.Context())
			if err != nil {
				return err
			}
			fmt.Fprint(cmd.ErrOrStderr(), history.Introduction, "\n")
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
