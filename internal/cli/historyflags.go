package cli

import (
	"fmt"
	"io"
	"log"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/vestige-k8s/vestige/internal/applier/catalog"
	"github.com/vestige-k8s/vestige/internal/history"
	"github.com/vestige-k8s/vestige/internal/replay"
	"github.com/vestige-k8s/vestige/internal/source"
)

// historyFlags say how to read a history and how it was applied, for every command that replays one.
type historyFlags struct {
	source source.Options
	replay replay.Options
}

// add binds the flags. A cluster command that has bound --namespace or
// --release-name already keeps its own, and copies them into f.replay.
func (f *historyFlags) add(flags *pflag.FlagSet) {
	o := &f.replay
	flags.StringArrayVar(&o.Appliers, "applier", nil, "the tool that applies the releases, as `[VERSION=]NAME` (repeatable): "+catalog.Names)
	if flags.Lookup("namespace") == nil {
		flags.StringVarP(&o.Namespace, "namespace", "n", history.DefaultNamespace, "the `NAME` of the namespace for objects that name none")
	}
	if flags.Lookup("release-name") == nil {
		flags.StringVar(&o.ReleaseName, "release-name", "", "Helm's release `NAME` (default the chart's name)")
	}
	flags.BoolVar(&o.Prune, "prune", false, "kubectl and the apply family delete what a release drops, as Flux and Argo CD do")
	flags.BoolVar(&o.ReuseValues, "reuse-values", false, "upgrade charts as helm upgrade --reuse-values does")
	flags.StringArrayVar(&o.KubeVersions, "kube-version", nil, "the cluster's Kubernetes version, as `[VERSION=]KUBE` (repeatable)")
	flags.StringVar(&o.CVOVersion, "cvo-version", "", "use the cluster-version operator's rules of this `4.N` for every release (default each release's own, else the newest)")
	addSourceFlags(flags, &f.source)
}

// addRoutes binds the flags that choose the routes and what is checked at their end.
func (f *historyFlags) addRoutes(flags *pflag.FlagSet) {
	o := &f.replay
	flags.StringVar(&o.To, "to", "", "the target `VERSION` (default the newest)")
	flags.StringSliceVar(&o.Born, "born", nil, "only clusters born in this `VERSION` (repeatable)")
	flags.StringSliceVar(&o.Paths, "paths", nil, "a `LIST` of chain, direct, any and graph (default graph if declared, else chain for cvo, else chain,direct)")
	flags.StringVar(&o.OpenShift, "openshift", "", "check pods against the admission of this OpenShift `VERSION`")
	addImageUsers(flags, &o.ImageUsers)
}

func addImageUsers(flags *pflag.FlagSet, users *map[string]string) {
	flags.StringToStringVar(users, "image-user", nil, "the user that an image runs as, as `IMAGE=USER` (repeatable)")
	flags.Lookup("image-user").DefValue = "" // or the help shows "(default [])"
}

// sourceOptions returns f.source with the settings that sources share with the replay.
func (f *historyFlags) sourceOptions(cmd *cobra.Command) (source.Options, error) {
	kubeVersions, err := history.ParseSchedule(f.replay.KubeVersions)
	if err != nil {
		return source.Options{}, fmt.Errorf("--kube-version: %w", err)
	}
	readValues(cmd, &f.source.Chart.Values)
	o := f.source
	o.Progress, o.Until = cmd.ErrOrStderr(), f.replay.To
	o.Chart.Namespace, o.Chart.ReleaseName = f.replay.Namespace, f.replay.ReleaseName
	o.Chart.ReuseValues, o.Chart.KubeVersion = f.replay.ReuseValues, kubeVersions.At
	return o, nil
}

// read loads the history, and warns of what Kubernetes tolerates in it.
func (f *historyFlags) read(cmd *cobra.Command, sources []string) (*history.History, error) {
	options, err := f.sourceOptions(cmd)
	if err != nil {
		return nil, err
	}
	// Helm's libraries log a warning for each rendering, and some quote the user's values.
	log.SetOutput(io.Discard)
	h, err := source.Open(cmd.Context(), sources, options)
	if err != nil {
		return nil, err
	}
	addReleases(maskOf(cmd), h.Releases...)
	warn(cmd, h)
	return h, nil
}

// open loads the history and prepares its replay.
func (f *historyFlags) open(cmd *cobra.Command, sources []string) (*replay.Engine, error) {
	h, err := f.read(cmd, sources)
	if err != nil {
		return nil, err
	}
	return replay.New(h, f.replay)
}

// warn prints the newest warnings only, since old releases cannot be mended.
func warn(cmd *cobra.Command, h *history.History) {
	const shown = 3
	w, count := cmd.ErrOrStderr(), 0
	for i := len(h.Releases) - 1; i >= 0; i-- {
		for _, warning := range h.Releases[i].Warnings {
			if count++; count <= shown {
				printWarning(w, "release "+h.Releases[i].Name+": "+masked(cmd, warning.Error()))
			}
		}
	}
	if count > shown {
		fmt.Fprintf(w, "warning: and %d more in this and older releases\n", count-shown)
	}
}
