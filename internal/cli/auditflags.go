package cli

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/vestige-k8s/vestige/internal/cluster/dump"
	"github.com/vestige-k8s/vestige/internal/cluster/kube"
	"github.com/vestige-k8s/vestige/internal/cluster/live"
	"github.com/vestige-k8s/vestige/internal/command/audit"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/snapshot"
	"github.com/vestige-k8s/vestige/internal/sim/scenario"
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
	// A wrong kubeconfig should not cost the download of a history.
	if err := f.connect(cmd); err != nil {
		return nil, err
	}
	var h *history.History
	if f.hasHistory() {
		read, err := f.history.read(cmd, f.sources)
		if err != nil {
			return nil, err
		}
		h = read
	}
	s, err := f.read(cmd, h)
	if err == nil && h != nil {
		s, err = f.followHelmRelease(cmd, s)
	}
	if err == nil && h != nil {
		err = announce(cmd, f.options.Scenario)
	}
	if err != nil {
		return nil, err
	}
	if f.namespace != "" && !f.allNamespaces && !f.hasHistory() && s.Lacks(f.namespace) {
		return nil, fmt.Errorf("--namespace: there is no namespace %q here; check the name, or leave the flag out to audit them all", f.namespace)
	}
	maskOf(cmd).AddCluster(slices.Collect(maps.Values(s.Objects))...)
	f.options.Replay = f.history.replay
	return audit.Run(cmd.Context(), s, f.options)
}

func (f *auditFlags) hasHistory() bool {
	return len(f.sources) > 0 || f.history.source.Git != ""
}

// followHelmRelease reads again if the chart turns out to be installed under a
// name or namespace that the user did not give, since its objects are named by them.
func (f *auditFlags) followHelmRelease(cmd *cobra.Command, s *snapshot.Snapshot) (*snapshot.Snapshot, error) {
	replayed, o := f.options.Scenario, &f.history.replay
	release, serverSide, ok := audit.HelmRelease(s, replayed, f.options.Release)
	if ok && serverSide && len(o.Appliers) == 0 {
		o.Appliers = []string{"helm4"}
		if err := f.prepare(cmd, replayed.History); err != nil {
			return nil, err
		}
	}
	if !ok || release.Namespace == o.Namespace && release.Name == replayed.Name {
		return s, nil
	}
	if slices.Contains(f.from, dump.Stdin) {
		return nil, fmt.Errorf("the chart is installed as %s in %s; pass --release-name %[1]s --namespace %[2]s --all-namespaces", release.Name, release.Namespace)
	}
	o.Namespace, o.ReleaseName, f.options.Release = release.Namespace, release.Name, release
	return f.read(cmd, replayed.History)
}

// prepare makes the scenario. The audit plans its own routes.
func (f *auditFlags) prepare(cmd *cobra.Command, h *history.History) (err error) {
	options := f.history.replay
	options.To, options.Born = "", nil
	f.options.Scenario, err = scenario.New(cmd.Context(), h, options)
	return err
}

func (f *auditFlags) read(cmd *cobra.Command, h *history.History) (*snapshot.Snapshot, error) {
	var options snapshot.Options
	if h != nil {
		err := f.prepare(cmd, h)
		if err == nil {
			options.Whole, err = audit.Wanted(f.options.Scenario)
		}
		if err != nil {
			return nil, err
		}
	}
	if namespace := f.namespace; namespace != "" && !f.allNamespaces {
		namespaces := map[string]bool{namespace: true}
		for id := range options.Whole {
			if id.IsNamespace() {
				id.Namespace = id.Name
			}
			namespaces[cmp.Or(id.Namespace, namespace)] = true
		}
		options.Namespaces = slices.Sorted(maps.Keys(namespaces))
	}
	if len(f.from) > 0 {
		return dump.Read(cmd.Context(), f.from, cmd.InOrStdin(), options)
	}
	return live.Read(cmd.Context(), f.client, options)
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
