package cli

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/vestige-k8s/vestige/internal/cluster/dump"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/manifest"
	"github.com/vestige-k8s/vestige/internal/core/snapshot"
	"github.com/vestige-k8s/vestige/internal/core/words"
	"github.com/vestige-k8s/vestige/internal/report"
	"github.com/vestige-k8s/vestige/internal/sim/applier/catalog"
	"github.com/vestige-k8s/vestige/internal/sim/scenario"
	"github.com/vestige-k8s/vestige/internal/source"
)

// historyFlags say how to read a history and how it was applied, for every command that replays one.
type historyFlags struct {
	source source.Options
	charts chartFlags
	replay scenario.Options
	fresh  []string
}

// add binds the flags. A cluster command that has bound --namespace or
// --release-name already keeps its own, and copies them into f.replay.
func (f *historyFlags) add(flags *pflag.FlagSet) {
	o := &f.replay
	flags.StringArrayVar(&o.Appliers, "applier", nil, "the tool that applies the releases, as `[VERSION=]NAME` (repeatable): "+catalog.Names())
	if flags.Lookup("namespace") == nil {
		flags.StringVarP(&o.Namespace, "namespace", "n", history.DefaultNamespace, "the `NAME` of the namespace for objects that name none")
	}
	if flags.Lookup("release-name") == nil {
		flags.StringVar(&o.ReleaseName, "release-name", "", "Helm's release `NAME` (default the chart's name)")
	}
	flags.BoolVar(&o.Prune, "prune", false, "delete what a release drops: automated pruning for argocd, spec.prune for flux")
	flags.StringSliceVar(&o.ArgoCD.SyncOptions, "sync-option", nil, "a sync option of the Argo CD Application, as `KEY=VALUE` (repeatable)")
	flags.BoolVar(&o.ReuseValues, "reuse-values", false, "upgrade charts as helm upgrade --reuse-values does")
	flags.StringVar(&o.CRDs, "crds", scenario.CRDsInstallOnly, "`WHEN` a chart's crds/ reach the cluster: install-only, as with Helm alone, or applied-first, if users apply them before each upgrade")
	flags.StringArrayVar(&o.KubeVersions, "kube-version", nil, "the cluster's Kubernetes version, as `[VERSION=]KUBE` (repeatable)")
	flags.StringVar(&o.CVOVersion, "cvo-version", "", "use the cluster-version operator's rules of this `4.N` for every release (default each release's own, else the newest)")
	addSourceFlags(flags, &f.source, &f.charts)
}

// addRoutes binds the flags that choose the routes and what is checked at their end.
func (f *historyFlags) addRoutes(flags *pflag.FlagSet) {
	o := &f.replay
	flags.StringVar(&o.To, "to", "", "the target `VERSION` (default the newest)")
	flags.StringSliceVar(&o.Born, "born", nil, "only clusters born in this `VERSION` (repeatable)")
	flags.StringSliceVar(&o.Paths, "paths", nil, "a `LIST` of chain, direct, any and graph, and for replay failed and rollback (default graph if declared, else chain for cvo, else chain,direct)")
	flags.StringVar(&o.OpenShift, "openshift", "", "check pods against the admission of this OpenShift `VERSION`")
	flags.StringArrayVar(&f.fresh, "fresh", nil, "a `DUMP` of a cluster that was never upgraded, as for audit --from; what it has too is no orphan (repeatable)")
	addImageUsers(flags, &o.ImageUsers)
}

func addImageUsers(flags *pflag.FlagSet, users *map[string]string) {
	flags.StringToStringVar(users, "image-user", nil, "the user that an image runs as, as `IMAGE=USER` (repeatable)")
	flags.Lookup("image-user").DefValue = "" // or the help shows "(default [])"
}

// read loads the history and the values.
func (f *historyFlags) read(cmd *cobra.Command, sources []string) (*history.History, error) {
	if err := cmp.Or(f.readValues(cmd), f.readFresh(cmd)); err != nil {
		return nil, err
	}
	return f.readSources(cmd, sources)
}

func (f *historyFlags) readValues(cmd *cobra.Command) error {
	values, err := f.charts.read(cmd)
	f.replay.Values, f.replay.ValuesChanges, f.replay.APIVersions = values, f.charts.changes, f.charts.apiVersions
	return err
}

func (f *historyFlags) readFresh(cmd *cobra.Command) error {
	if len(f.fresh) == 0 {
		return nil
	}
	s, err := dump.Read(cmd.Context(), f.fresh, cmd.InOrStdin(), snapshot.Options{})
	if err == nil {
		for _, unread := range s.Unread {
			printWarning(cmd.ErrOrStderr(), "--fresh: "+unread.What+": "+unread.Why)
		}
		f.replay.Fresh, err = scenario.NewFreshCluster(s.Objects)
	}
	if err != nil {
		return fmt.Errorf("--fresh: %w", err)
	}
	return nil
}

func (f *historyFlags) readSources(cmd *cobra.Command, sources []string) (*history.History, error) {
	o := f.source
	o.Progress, o.Until, o.Namespace = cmd.ErrOrStderr(), f.replay.To, f.replay.Namespace
	return source.Open(cmd.Context(), sources, o)
}

// open loads the history and returns its scenario.
func (f *historyFlags) open(cmd *cobra.Command, sources []string) (*scenario.Scenario, error) {
	h, err := f.read(cmd, sources)
	if err != nil {
		return nil, err
	}
	s, err := scenario.New(cmd.Context(), h, f.replay)
	if err != nil {
		return nil, err
	}
	return s, announce(cmd, s)
}

// announce tells the mask what the releases hold, and warns of what Kubernetes tolerates
// in them. Old releases cannot be mended, so all their warnings take one line.
func announce(cmd *cobra.Command, s *scenario.Scenario) error {
	const shown = 3
	releases, err := s.Installs()
	if err != nil {
		return err
	}
	for i, release := range releases {
		addRelease(maskOf(cmd), release, s.Env(s.Operations[i]))
	}
	w, newest := cmd.ErrOrStderr(), releases[len(releases)-1]
	warnings, more := words.First(newest.Warnings, shown)
	for _, warning := range warnings {
		printWarning(w, "release "+newest.Name+": "+masked(cmd, warning.Error()))
	}
	if more > 0 {
		printWarning(w, "release "+newest.Name+": "+words.More(more))
	}
	var warned []string
	var last manifest.Error
	for _, release := range releases[:len(releases)-1] {
		for _, warning := range release.Warnings {
			if !slices.ContainsFunc(newest.Warnings, func(known manifest.Error) bool { return known.Cause == warning.Cause }) {
				warned, last = append(warned, release.Name), warning
			}
		}
	}
	if names := slices.Compact(slices.Clone(warned)); len(warned) == 1 {
		printWarning(w, "release "+names[0]+": "+masked(cmd, last.Error()))
	} else if len(warned) > 1 {
		printWarning(w, fmt.Sprintf("%d warnings in %s; the last: %s", len(warned), report.Ranges(names, s.Operations.Names()), masked(cmd, last.Error())))
	}
	return nil
}
