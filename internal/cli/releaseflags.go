package cli

import (
	"fmt"
	"io"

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
	f.output = report.Text
	output := choice[report.Format]{&f.output, []report.Format{report.Text, report.JSON}}
	cmd.Flags().StringVar(&f.name, "release-name", "", nameUsage)
	cmd.Flags().StringVarP(&f.namespace, "namespace", "n", "", namespaceUsage)
	cmd.Flags().VarP(output, "output", "o", "the result's `FORMAT`: "+output.list())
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

func newPage(w io.Writer) *report.Page {
	var options report.Options
	options.Color, options.Width = terminal(w)
	return report.NewPage(w, options)
}
