package cli

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/vestige-k8s/vestige/internal/command/apply"
	"github.com/vestige-k8s/vestige/internal/command/apply/view"
	"github.com/vestige-k8s/vestige/internal/core/record"
	"github.com/vestige-k8s/vestige/internal/report"
)

func newStatusCommand() *cobra.Command {
	var f releaseFlags
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show the history and conditions of the releases that apply tracks",
		Long: `Status shows each release's birth, conditions and history, and where it still differs
from a fresh install. It only reads.

Exit status: 0 if no release is failing, 1 if one is or its apply was killed, 2 bad usage or failure.`,
		Example: `  vestige status
  vestige status --release-name shop -n shop -o json`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			maskOf(cmd).AddCluster()
			statuses, err := f.statuses(cmd)
			if err == nil || len(statuses) > 0 {
				err = errors.Join(f.writeStatuses(cmd, masked(cmd, statuses)), err)
			}
			if err != nil {
				return err
			}
			for _, s := range statuses {
				if s.Abandoned || s.Condition(record.Failing).Status == "True" {
					return errFindings
				}
			}
			return nil
		},
	}
	f.register(cmd, "only the release of this `NAME`", "only the releases in the namespace of this `NAME` (default all that you may read)")
	addShowValues(cmd.Flags())
	return cmd
}

func (f *releaseFlags) statuses(cmd *cobra.Command) ([]apply.Status, error) {
	config, err := f.cluster.config()
	if err != nil {
		return nil, err
	}
	statuses, err := apply.Statuses(cmd.Context(), config, f.namespace, f.name)
	if apierrors.IsForbidden(err) && f.namespace == "" {
		if f.namespace, err = f.namespaceOrCurrent(); err == nil {
			statuses, err = apply.Statuses(cmd.Context(), config, f.namespace, f.name)
		}
	}
	if apierrors.IsForbidden(err) {
		err = fmt.Errorf("%w; name a namespace that you may read with --namespace", err)
	}
	if err == nil && len(statuses) == 0 && f.name != "" {
		err = fmt.Errorf("found no release %q; 'vestige status' lists them all", f.name)
	}
	return statuses, err
}

func (f *releaseFlags) writeStatuses(cmd *cobra.Command, statuses []apply.Status) error {
	if f.output == report.JSON {
		return report.WriteJSON(cmd.OutOrStdout(), struct {
			SchemaVersion int            `json:"schemaVersion"`
			Releases      []apply.Status `json:"releases"`
		}{1, statuses})
	}
	page := newPage(cmd.OutOrStdout())
	if len(statuses) == 0 {
		page.Line(page.Paint(report.Plain, "No release has been applied with 'vestige apply' in "+cmp.Or(f.namespace, "any namespace")+"."))
	}
	for i, s := range statuses {
		if i > 0 {
			page.Line()
		}
		view.Status(page, s)
	}
	return page.Flush()
}
