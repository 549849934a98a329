package cli

import (
	"github.com/spf13/cobra"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/report"
)

func newReportCommand() *cobra.Command {
	var flags outputFlags
	cmd := &cobra.Command{
		Use:   "report FILE",
		Short: "Render a saved JSON report in another format",
		Long: `Render what replay or audit wrote with -o json. FILE may be - for standard input.
The exit status is that of the saved run, unless --fail-on or --allow-incomplete is given.`,
		Example: `  vestige replay ./charts/app -o json > vestige.json
  vestige report vestige.json -o html > vestige.html
  vestige report vestige.json -o sarif > vestige.sarif`,
		Args: oneArgument("FILE that replay or audit wrote with -o json, or - for standard input"),
		RunE: func(cmd *cobra.Command, args []string) error {
			r, err := readReport(cmd, args[0])
			if err != nil {
				return err
			}
			if r.FailOn != "" && !cmd.Flags().Changed("fail-on") {
				flags.failOn = r.FailOn
			}
			if !cmd.Flags().Changed("allow-incomplete") {
				flags.incomplete.allow = r.AllowIncomplete
			}
			return flags.write(cmd, r)
		},
	}
	flags.add(cmd.Flags())
	return cmd
}

// readReport reads a saved report, from standard input if path is "-".
func readReport(cmd *cobra.Command, path string) (*finding.Report, error) {
	var data []byte
	var err error
	if path == "-" {
		path = "standard input"
		data, err = readLimited(path, cmd.InOrStdin(), report.MaxSavedSize)
	} else {
		data, err = readFile(path, report.MaxSavedSize)
	}
	if err != nil {
		return nil, err
	}
	return report.Parse(path, data)
}
