package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	helmcli "helm.sh/helm/v4/pkg/cli"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/vestige-k8s/vestige/internal/command/audit"
	"github.com/vestige-k8s/vestige/internal/command/preflight"
	"github.com/vestige-k8s/vestige/internal/core/history"
)

// isHelmPlugin reports whether Helm has started this process as helm vestige.
func isHelmPlugin() bool { return os.Getenv("HELM_PLUGIN_NAME") == "vestige" }

// helmFlags are those of helm upgrade, in Helm 3 and Helm 4.
type helmFlags struct {
	options    preflight.Options
	charts     chartFlags
	serverSide string
}

// The flags of helm upgrade that change nothing that preflight checks, without and with a value.
const (
	idleSwitches = "atomic rollback-on-failure wait wait-for-jobs cleanup-on-fail dry-run dependency-update disable-openapi-validation enable-dns " +
		"hide-notes hide-secret render-subchart-notes verify debug"
	idleSettings = "timeout history-max description keyring post-renderer-args burst-limit qps color colour"
)

func (f *helmFlags) add(cmd *cobra.Command) {
	flags, o := cmd.Flags(), &f.options
	flags.StringVarP(&o.Release.Namespace, "namespace", "n", os.Getenv("HELM_NAMESPACE"), "the `NAME` of the release's namespace (default the context's)")
	flags.BoolVar(&o.Replay.ReuseValues, "reuse-values", false, "lay the values given over the installed ones and the installed chart's defaults")
	flags.BoolVar(&o.Upgrade.ResetValues, "reset-values", false, "take only the values given, even if there are none")
	flags.BoolVar(&o.Upgrade.ResetThenReuseValues, "reset-then-reuse-values", false, "lay the values given over the installed ones and the new chart's defaults")
	flags.BoolVar(&o.Upgrade.SkipSchemaValidation, "skip-schema-validation", false, "do not check the values against the chart's schema")
	flags.BoolVarP(&o.Install, "install", "i", false, "check an install if there is no such release")
	flags.BoolVar(&o.CreateNamespace, "create-namespace", false, "with --install, the namespace need not exist")
	flags.BoolVar(&o.Replay.Helm.SkipCRDs, "skip-crds", false, "with --install, leave out the chart's crds/")
	flags.BoolVar(&o.Replay.Helm.TakeOwnership, "take-ownership", false, "adopt objects that lack Helm's label and annotations")
	flags.BoolVar(&o.Replay.Helm.ForceConflicts, "force-conflicts", false, "take fields from other managers in a server-side apply")
	flags.BoolVar(&o.Replay.Helm.ForceReplace, "force-replace", false, "replace objects in place of patching them; Helm 3 calls it --force")
	flags.BoolVar(&o.Replay.Helm.NoHooks, "no-hooks", false, "leave out the chart's hooks")
	f.serverSide = "auto"
	flags.Var(choice[string]{&f.serverSide, []string{"auto", "true", "false"}}, "server-side", "`WHETHER` Helm 4 applies server-side; false stands for Helm 3, and auto follows the release's last revision")
	flags.StringVar(&o.PostRenderer, "post-renderer", "", "the `NAME` of a post-renderer, which is not run and makes the verdict Incomplete")
	flags.StringArrayVar(&o.Replay.KubeVersions, "kube-version", nil, "the Kubernetes `VERSION` that the chart sees, for a dump (default the server's)")
	addImageUsers(flags, &o.Replay.ImageUsers)
	addShowValues(flags)

	values := &pflag.FlagSet{}
	f.charts.add(values)
	files := values.Lookup("values")
	files.Shorthand, files.Usage = "f", "a `FILE` of values; - is standard input (repeatable)"
	flags.AddFlagSet(values)
	f.addChart(flags)
	f.addGlobal(flags)
	addDownloadFlags(flags, &o.Source)

	idle := &pflag.FlagSet{}
	for _, name := range strings.Fields(idleSwitches) {
		idle.String(name, "", "")
		idle.Lookup(name).NoOptDefVal = "true"
	}
	for _, name := range strings.Fields(idleSettings) {
		idle.String(name, "", "")
	}
	idle.StringP("labels", "l", "", "")
	idle.VisitAll(func(flag *pflag.Flag) { flag.Hidden = true })
	flags.AddFlagSet(idle)
	flags.SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		// Helm 3's name for one flag, and kubectl's, which the other commands take, for two.
		return pflag.NormalizedName(cmp.Or(map[string]string{"force": "force-replace", "context": "kube-context", "as": "kube-as-user"}[name], name))
	})
}

func (f *helmFlags) addChart(to *pflag.FlagSet) {
	flags, c := &pflag.FlagSet{}, &f.options.Chart
	flags.StringVar(&c.Version, "version", "", "the chart's `VERSION`, or a range (default the newest)")
	flags.BoolVar(&c.Devel, "devel", false, "take pre-releases too")
	flags.StringVar(&c.Repo, "repo", "", "the `URL` of the repository that holds CHART")
	flags.StringVar(&c.Username, "username", "", "the user `NAME` for the repository")
	flags.StringVar(&c.Password, "password", "", "the `PASSWORD` for the repository")
	flags.BoolVar(&c.PassCredentials, "pass-credentials", false, "send the login to every host that the repository names")
	flags.StringVar(&c.CAFile, "ca-file", "", "trust the authorities in this `FILE`")
	flags.StringVar(&c.CertFile, "cert-file", "", "the `FILE` of a client certificate")
	flags.StringVar(&c.KeyFile, "key-file", "", "the `FILE` of that certificate's key")
	flags.BoolVar(&c.Insecure, "insecure-skip-tls-verify", false, "do not check the repository's certificate")
	addUnder("Flags that find the chart", to, flags)
}

// addGlobal takes Helm's own definitions, which start from the HELM_ variables that Helm gives a plugin.
func (f *helmFlags) addGlobal(to *pflag.FlagSet) {
	all, flags := &pflag.FlagSet{}, &pflag.FlagSet{}
	f.options.Chart.Helm = helmcli.New()
	f.options.Chart.Helm.AddFlags(all)
	all.VisitAll(func(flag *pflag.Flag) {
		if strings.HasPrefix(flag.Name, "kube") || strings.HasPrefix(flag.Name, "repository-") {
			// The help would print a token, and this user's paths.
			flag.DefValue = map[string]string{"bool": "false", "stringArray": "[]"}[flag.Value.Type()]
			flags.AddFlag(flag)
		}
	})
	addUnder("Helm's flags", to, flags)
}

// read completes the options, and aims the cluster flags as Helm's are.
func (f *helmFlags) read(cmd *cobra.Command, release, chart string, cluster *clusterFlags, isDump bool) (o *preflight.Options, err error) {
	o = &f.options
	helm := o.Chart.Helm
	helm.RegistryConfig = cmp.Or(o.Source.Registry.AuthFile, helm.RegistryConfig)
	*cluster = clusterFlags{kubeconfig: helm.KubeConfig, overrides: overridesOf(helm)}
	if o.Release.Namespace == "" && !isDump {
		o.Release.Namespace, _, err = cluster.loader().Namespace()
		if err != nil && !clientcmd.IsEmptyConfig(err) {
			return nil, fmt.Errorf("reading the kubeconfig: %w", err)
		}
	}
	o.Release = audit.Release{Namespace: cmp.Or(o.Release.Namespace, history.DefaultNamespace), Name: release}
	switch {
	case len(validation.IsDNS1123Label(o.Release.Namespace)) > 0:
		return nil, fmt.Errorf("--namespace: %q is not a namespace's name", o.Release.Namespace)
	case len(validation.IsDNS1123Subdomain(release)) > 0 || len(validation.IsValidLabelValue(release)) > 0:
		return nil, fmt.Errorf("%q is not a release's name; the RELEASE comes first, and then the CHART", release)
	case o.Replay.Helm.ForceReplace && o.Replay.Helm.ForceConflicts:
		return nil, errors.New("--force-replace and --force-conflicts exclude each other")
	case f.serverSide != "auto":
		o.Replay.Helm.ServerSide = new(f.serverSide == "true")
	// Only Helm 4 tells its plugins of this cache.
	case isHelmPlugin() && os.Getenv("HELM_CONTENT_CACHE") == "":
		o.Replay.Helm.ServerSide = new(false)
	}
	o.Chart.Name, o.Mask, o.Replay.APIVersions = chart, maskOf(cmd), f.charts.apiVersions
	o.Replay.Values, err = f.charts.read(cmd)
	if err == nil && len(f.charts.changes) > 0 {
		err = errors.New("--values takes no VERSION= here, and there is no file of that whole name")
	}
	return o, err
}

func overridesOf(helm *helmcli.EnvSettings) (o clientcmd.ConfigOverrides) {
	o.CurrentContext = helm.KubeContext
	o.AuthInfo.Token, o.AuthInfo.Impersonate, o.AuthInfo.ImpersonateGroups = helm.KubeToken, helm.KubeAsUser, helm.KubeAsGroups
	o.ClusterInfo.Server, o.ClusterInfo.CertificateAuthority = helm.KubeAPIServer, helm.KubeCaFile
	o.ClusterInfo.TLSServerName, o.ClusterInfo.InsecureSkipTLSVerify = helm.KubeTLSServerName, helm.KubeInsecureSkipTLSVerify
	return o
}
