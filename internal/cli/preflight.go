package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/vestige-k8s/vestige/internal/command/preflight"
)

func newPreflightCommand() *cobra.Command {
	var (
		helm    helmFlags
		subject auditFlags
		output  reportFlags
	)
	cmd := &cobra.Command{
		Use:     "preflight RELEASE CHART",
		Aliases: []string{"upgrade"},
		Short:   "Say what a helm upgrade would do to this cluster",
		Long: `Preflight takes the arguments of helm upgrade, follows Helm's rules for values, and
says whether that command would be refused, what it would delete, and what it would
break. It only reads. As a Helm plugin it is helm vestige upgrade.`,
		Example: `  # Would this upgrade work, and what would it delete?
  vestige preflight shop examples/preflight/chart -n shop --from examples/preflight/cluster.yaml`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 2 {
				return errors.New("preflight takes a RELEASE and a CHART, as helm upgrade does")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := output.validate(); err != nil {
				return err
			}
			options, err := helm.read(cmd, args[0], args[1], &subject.cluster, len(subject.from) > 0)
			if err != nil {
				return err
			}
			if len(subject.from) > 0 && (cmd.Flags().Changed("kube-context") || cmd.Flags().Changed("kube-apiserver")) {
				return errors.New("--from reads a dump and contacts no cluster; leave out --kube-context and --kube-apiserver")
			}
			if err := subject.connect(cmd); err != nil {
				return err
			}
			options.Lookup = subject.lookup()
			report, err := preflight.Run(cmd.Context(), subject.reader(cmd), options)
			if err != nil {
				return err
			}
			maskTargets(cmd, &options.Options)
			return output.finish(cmd, report)
		},
	}
	cmd.Flags().StringArrayVar(&subject.from, "from", nil, "read the dump at this `PATH` in place of the cluster, as audit does (repeatable)")
	helm.add(cmd)
	output.add(cmd.Flags())
	return cmd
}
