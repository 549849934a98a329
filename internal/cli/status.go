package cli

import (
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/vestige-k8s/vestige/internal/command/apply"
	"github.com/vestige-k8s/vestige/internal/command/apply/view"
	"github.com/vestige-k8s/vestige/internal/report"
)

func newStatusCommand() *cobra.Command {
	var f releaseFlags
	var allNamespaces bool
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show the history and conditions of the releases that apply tracks",
		Long: `Status shows each release that 'vestige apply' manages: its first version, conditions
and history, and where it still differs from a fresh install. It changes nothing.
For releases of Helm, Argo CD and Flux, run 'vestige audit'.

The exit status is 1 if a release is failing or its apply was killed, and 2 if the
command failed.`,
		Example: `  vestige status -A
  vestige status --release-name shop -n shop -o json`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			config, err := f.cluster.config()
			if err != nil {
				return err
			}
			query := apply.StatusQuery{Name: f.name}
			if !allNamespaces {
				query.Namespace, query.Fallback = f.namespace, f.namespaceOrCurrent
			}
			maskOf(cmd).AddCluster()
			statuses, err := query.Find(cmd.Context(), config)
			if err == nil || len(statuses) > 0 {
				err = errors.Join(f.writeStatuses(cmd, masked(cmd, statuses), query.Namespace), err)
			}
			if err == nil && slices.ContainsFunc(statuses, apply.Status.Failing) {
				return errFindings
			}
			return err
		},
	}
	f.register(cmd, "only the release of this `NAME`", "only the releases in the namespace of this `NAME` (default all that you may read)")
	cmd.Flags().BoolVarP(&allNamespaces, "all-namespaces", "A", false, "read every namespace, even with --namespace, and fail if that is forbidden")
	addShowValues(cmd.Flags())
	return cmd
}

func (f *releaseFlags) writeStatuses(cmd *cobra.Command, statuses []apply.Status, namespace string) error {
	if f.output == report.JSON {
		return report.WriteJSON(cmd.OutOrStdout(), struct {
			SchemaVersion int            `json:"schemaVersion"`
			Releases      []apply.Status `json:"releases"`
		}{1, statuses})
	}
	page := newPage(cmd.OutOrStdout())
	view.Statuses(page, statuses, namespace)
	return page.Flush()
}
