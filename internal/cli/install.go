package cli

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/vestige-k8s/vestige/internal/webhook"
	"github.com/vestige-k8s/vestige/internal/webhook/install"
	"github.com/vestige-k8s/vestige/internal/webhook/names"
)

type installFlags struct {
	options  install.Options
	policy   *policyFlags
	caBundle string
	crdsOnly bool
}

func newInstallCommand() *cobra.Command {
	var f installFlags
	cmd := &cobra.Command{
		Use:   "install",
		Short: "Print the manifests that deploy the admission webhook",
		Long: `Print everything that 'vestige serve' needs: OpenShift's CRDs, its default SCCs and
grants, the server with its RBAC, and the webhook configurations. No cluster is contacted.

kubectl cannot create a CRD and its objects in one run, so on a new cluster apply
--crds-only first.`,
		Example: `  vestige install --crds-only | kubectl apply -f -
  vestige install --image registry.example.com/vestige:1.0 --mode warn | kubectl apply -f -

  # For a server that runs outside the cluster
  vestige install --url https://127.0.0.1:9443 | kubectl apply -f -`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			manifests, err := f.manifests()
			if err != nil {
				return err
			}
			_, err = cmd.OutOrStdout().Write(manifests)
			return err
		},
	}
	flags := cmd.Flags()
	f.policy = addPolicyFlags(flags)
	flags.StringVarP(&f.options.Namespace, "namespace", "n", names.Namespace, "the namespace to create for the server")
	flags.StringVar(&f.options.Image, "image", "vestige:dev", "the server's image, as built by 'make image'")
	flags.IntVar(&f.options.Replicas, "replicas", 2, "how many servers to run")
	flags.StringVar(&f.options.URL, "url", "", "call a server outside the cluster at `https://HOST:PORT`, and leave the Deployment out")
	flags.StringSliceVar(&f.options.Exempt, "exempt-namespace", nil, "a further `namespace` that the webhooks skip (repeatable)")
	flags.BoolVar(&f.options.CertManager, "cert-manager", false, "have cert-manager issue the certificate")
	flags.StringVar(&f.caBundle, "ca-bundle", "", "trust the authorities in this PEM `file`, for a certificate that you provide")
	flags.BoolVar(&f.crdsOnly, "crds-only", false, "print only the CRDs")
	flags.BoolVar(&f.options.NoCRDs, "no-crds", false, "leave the CRDs out, so that piping to kubectl delete keeps your own SCCs")
	cmd.MarkFlagsMutuallyExclusive("crds-only", "no-crds")
	return cmd
}

func (f *installFlags) manifests() ([]byte, error) {
	policy, err := f.policy.policy()
	if err != nil {
		return nil, err
	}
	if f.crdsOnly {
		return install.CRDs()
	}
	o := f.options
	o.Mode, o.Release, o.WatchesRBAC = policy.Mode, policy.Release, policy.Authorizer == webhook.AuthorizerRBAC
	o.ServeFlags = f.policy.arguments()
	if f.caBundle != "" {
		if o.CABundle, err = os.ReadFile(f.caBundle); err != nil {
			return nil, fmt.Errorf("--ca-bundle: %w", err)
		}
	}
	return install.Manifests(o)
}
