package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/vestige-k8s/vestige/internal/report"
)

// releaseFlags name a release that apply tracks in a cluster.
type releaseFlags struct {
	cluster         clusterFlags
	name, namespace string
	output          report.Format
}

func (f *releaseFlags) register(cmd *cobra.Command, nameUsage, namespaceUsage string) {
	cmd.Flags().StringVar(&f.name, "release-name", "", nameUsage)
	cmd.Flags().StringVarP(&f.namespace, "namespace", "n", "", namespaceUsage)
	addTextOrJSON(cmd.Flags(), &f.output)
	f.cluster.register(cmd)
}

func (f *releaseFlags) namespaceOrCurrent() (string, error) {
	if f.namespace != "" {
		return f.namespace, nil
	}
	namespace, _, err := f.cluster.loader().Namespace()
	if err != nil {
		return "", fmt.Errorf("reading the kubeconfig: %w", err)
	}
	return namespace, nil
}
