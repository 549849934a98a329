package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/vestige-k8s/vestige/internal/cluster/dump"
	"github.com/vestige-k8s/vestige/internal/cluster/kube"
	"github.com/vestige-k8s/vestige/internal/cluster/live"
	"github.com/vestige-k8s/vestige/internal/command/audit"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/progress"
	"github.com/vestige-k8s/vestige/internal/core/snapshot"
)

// auditFlags say which cluster to audit against which history, for audit and fix cluster.
type auditFlags struct {
	cluster       clusterFlags
	history       historyFlags
	options       audit.Options
	from, sources []string
	namespace     string
	allNamespaces bool

	// client is set once a live cluster has been read.
	client *kube.Client
}

func (f *auditFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringArrayVar(&f.sources, "history", nil, "the `SOURCE` of the releases that the cluster went through, as for replay (repeatable)")
	flags.StringVar(&f.options.Version, "cluster-version", "", "the `VERSION` in the history that the cluster is at (default the one it records, else the best match)")
	flags.StringVarP(&f.namespace, "namespace", "n", "", "read only the namespace of this `NAME` and the history's; manifests that name none go there (default all)")
	flags.BoolVarP(&f.allNamespaces, "all-namespaces", "A", false, "read every namespace, even with --namespace")
	f.history.addRoutes(flags)
	f.history.add(flags)
	f.cluster.register(cmd)
	flags.Lookup("born").Usage = "replay births in this `VERSION`, in place of the recorded route (repeatable)"
}

// run reads the history and the cluster, and audits them.
func (f *auditFlags) run(cmd *cobra.Command) (*audit.Result, error) {
	for _, name := range [...]string{"to", "cluster-version", "born", "applier"} {
		if cmd.Flags().Changed(name) && !f.hasHistory() {
			return nil, fmt.Errorf("--%s needs the releases; give them with --history", name)
		}
	}
	if f.namespace != "" && len(validation.IsDNS1123Label(f.namespace)) > 0 {
		return nil, fmt.Errorf("--namespace: %q is not a namespace's name", f.namespace)
	}
	f.options.Release = audit.Release{Namespace: f.namespace, Name: f.history.replay.ReleaseName}
	f.history.replay.Namespace = cmp.Or(f.namespace, history.DefaultNamespace)
	if err := f.history.readFresh(cmd); err != nil {
		return nil, err
	}
	// A wrong kubeconfig should not cost the download of a history.
	if err := f.connect(cmd); err != nil {
		return nil, err
	}
	var sources audit.Sources
	if f.hasHistory() {
		if err := f.history.readValues(cmd); err != nil {
			return nil, err
		}
		sources = audit.Sources{Names: f.sources, Open: func(names []string, keep func(string) bool) (*history.History, error) {
			f.history.source.Backports, f.history.source.Only = true, keep
			return f.history.readSources(cmd, names)
		}}
	}
	only := f.namespace
	if f.allNamespaces {
		only = ""
	}
	f.options.Replay, f.options.Mask, f.options.Flags = f.history.replay, maskOf(cmd), repeatedFlags(cmd)
	f.options.Lookup = f.lookup()
	s, err := audit.Read(cmd.Context(), f.reader(cmd), sources, only, &f.options)
	for _, rendered := range f.options.Scenarios() {
		if err == nil && len(rendered.Operations) > 0 {
			err = announce(cmd, rendered)
		}
	}
	if err != nil {
		return nil, err
	}
	maskTargets(cmd, &f.options)
	return audit.Run(cmd.Context(), s, f.options)
}

func (f *auditFlags) reader(cmd *cobra.Command) audit.Reader {
	return func(options snapshot.Options) (*snapshot.Snapshot, error) {
		defer progress.Begin(cmd.Context(), "Reading the cluster", 0).End()
		if len(f.from) > 0 {
			return dump.Read(cmd.Context(), f.from, cmd.InOrStdin(), options)
		}
		return live.Read(cmd.Context(), f.client, options)
	}
}

// lookup is nil for a dump.
func (f *auditFlags) lookup() func(context.Context, object.ID) ([]object.Object, error) {
	if f.client == nil {
		return nil
	}
	return live.Lookup(f.client)
}

// maskTargets tells the mask what each chart ahead holds by itself. Of one that needs the cluster to render, all stays hidden.
func maskTargets(cmd *cobra.Command, options *audit.Options) {
	for _, s := range options.Targets() {
		if releases, err := s.Installs(); err == nil {
			addRelease(maskOf(cmd), releases[0], s.Env(s.Operations[0]))
		}
	}
}

// repeatedFlags returns the flags that fix cluster needs to reach the same cluster and findings. Those that may hold a password are left out.
func repeatedFlags(cmd *cobra.Command) (args []string) {
	for _, name := range strings.Fields("kubeconfig context namespace all-namespaces release-name history git refs path operands fresh since skip pre-releases applier prune born cluster-version values") {
		flag := cmd.Flags().Lookup(name)
		if flag == nil || !flag.Changed {
			continue
		}
		values := []string{flag.Value.String()}
		if list, isList := flag.Value.(pflag.SliceValue); isList {
			values = list.GetSlice()
		}
		for _, value := range values {
			if address, err := url.Parse(value); err == nil && address.Host != "" {
				address.User, address.RawQuery = nil, ""
				value = address.String()
			}
			args = append(args, "--"+name+"="+value)
		}
	}
	return args
}

func (f *auditFlags) hasHistory() bool {
	return len(f.sources) > 0 || f.history.source.Git != ""
}

func (f *auditFlags) connect(cmd *cobra.Command) (err error) {
	switch {
	case len(f.from) > 0 && (cmd.Flags().Changed("context") || cmd.Flags().Changed("server")):
		return errors.New("--from reads a dump and contacts no cluster; leave out --context and --server")
	case len(f.from) == 0 && f.client == nil:
		f.client, err = f.cluster.connect(cmd.Context())
	}
	return err
}
