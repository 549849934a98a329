package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/vestige-k8s/vestige/internal/command/audit"
)

func newAuditCommand() *cobra.Command {
	var (
		subject            auditFlags
		output             reportFlags
		printRBAC, records bool
	)
	cmd := &cobra.Command{
		Use:   "audit",
		Short: "Say what is wrong with one cluster or its dump, and who did it",
		Long: `Audit reads a live cluster, changing nothing, or with --from a must-gather, an
oc adm inspect, a cluster-info dump or kubectl get output. It lists what Helm, Argo CD,
Flux and vestige apply have installed, and reports from the cluster's own records what
is stuck, has drifted, was left behind or uses a removed API. It also runs the rules,
and says who wrote each field at fault.

--history adds the residue that no record shows, and --to what the next upgrade would
refuse, break or leave behind.`,
		Example: `  # The cluster of the current context
  vestige audit

  # Can it be upgraded to Kubernetes 1.35?
  vestige audit --kube-version 1.35

  # A must-gather, against the releases that it went through
  vestige audit --from must-gather.tar.gz --history ./payloads

  # Whatever kubectl prints
  kubectl get namespaces,pods -A -o yaml --show-managed-fields | vestige audit --from -

  # What would the upgrade to 3.0.0 do to this cluster?
  vestige audit --history ./releases --to 3.0.0`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return fmt.Errorf("audit takes no arguments; to read a dump, write --from %s", args[0])
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, _ []string) error {
			if printRBAC {
				_, err := fmt.Fprint(cmd.OutOrStdout(), audit.ClusterRole(records))
				return err
			}
			if records {
				return errors.New("--records goes with --print-rbac; an audit reads Helm's records whenever it may")
			}
			if err := output.validate(); err != nil {
				return err
			}
			result, err := subject.run(cmd)
			if err != nil {
				return err
			}
			return output.finish(cmd, result.Report)
		},
	}
	cmd.Flags().StringArrayVar(&subject.from, "from", nil, "read the dump at this `PATH`, a directory, archive, file or - for stdin (repeatable)")
	cmd.Flags().BoolVar(&printRBAC, "print-rbac", false, "print the least ClusterRole that an audit needs, and exit")
	cmd.Flags().BoolVar(&records, "records", false, "with --print-rbac, print the wider role that may read Helm's records, and so every Secret")
	cmd.Flags().BoolVar(&subject.options.Upgrade.ResetValues, "reset-values", false, "with --to, take only the values given, as helm upgrade --reset-values does")
	cmd.Flags().BoolVar(&subject.options.Upgrade.ResetThenReuseValues, "reset-then-reuse-values", false, "with --to, lay the values given over the recorded ones")
	subject.add(cmd)
	cmd.Flags().Lookup("kube-version").Usage = "report the APIs in use that Kubernetes `[VERSION=]KUBE` no longer serves (default the server's)"
	cmd.Flags().Lookup("to").Usage = "say what an upgrade of the live objects to this `VERSION` would refuse or break"
	output.add(cmd.Flags())
	return cmd
}
