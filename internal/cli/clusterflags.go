package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	_ "k8s.io/client-go/plugin/pkg/client/auth" // kubeconfigs may name an auth provider
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/vestige-k8s/vestige/internal/cluster/kube"
)

// clusterFlags are kubectl's usual flags. -n is not among them, as its meaning differs by command.
type clusterFlags struct {
	kubeconfig string
	overrides  clientcmd.ConfigOverrides
}

func (f *clusterFlags) register(cmd *cobra.Command) {
	flags := &pflag.FlagSet{}
	flags.StringVar(&f.kubeconfig, "kubeconfig", "", "Path to the kubeconfig file to use")
	names := clientcmd.RecommendedConfigOverrideFlags("")
	names.ClusterOverrideFlags.APIServer.ShortName = "s"
	// A flag without a name is not bound.
	names.ContextOverrideFlags.Namespace = clientcmd.FlagInfo{}
	names.AuthOverrideFlags.Username, names.AuthOverrideFlags.Password = clientcmd.FlagInfo{}, clientcmd.FlagInfo{}
	clientcmd.BindOverrideFlags(&f.overrides, flags, names)
	addUnder("kubectl's flags", cmd.Flags(), flags)
}

func (f *clusterFlags) loader() clientcmd.ClientConfig {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath, rules.MigrationRules = f.kubeconfig, nil
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &f.overrides)
}

// config returns how to reach the cluster: by the kubeconfig, or in a pod by its
// service account. Unlike kubectl it never falls back to localhost.
func (f *clusterFlags) config() (*rest.Config, error) {
	config, err := f.loader().ClientConfig()
	switch empty := clientcmd.IsEmptyConfig(err); {
	case empty && f.kubeconfig != "":
		return nil, fmt.Errorf("%s has no current context with a cluster; pass --context, or another --kubeconfig", f.kubeconfig)
	case empty:
		return nil, errors.New("no cluster is configured; pass --kubeconfig or set KUBECONFIG")
	case err != nil && f.overrides.CurrentContext != "":
		return nil, fmt.Errorf("reading the kubeconfig: %w; 'kubectl config get-contexts' lists its contexts", err)
	case err != nil:
		return nil, fmt.Errorf("reading the kubeconfig: %w", err)
	}
	// The server's priority and fairness protects it better than a limit guessed here.
	config.QPS = -1
	// With no TLS setting at all, client-go would use the default transport, which fetch.Divert takes over.
	config.NextProtos = []string{"h2", "http/1.1"}
	config.UserAgent = "vestige"
	config.WarningHandler = rest.NoWarnings{}
	return config, nil
}

// connect returns a client that knows the cluster's kinds.
func (f *clusterFlags) connect(ctx context.Context) (*kube.Client, error) {
	config, err := f.config()
	if err != nil {
		return nil, err
	}
	return kube.Connect(ctx, config)
}
