package cli

import (
	"context"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/report/mask"
	"github.com/vestige-k8s/vestige/internal/source/chart"
)

const showValues = "show-values"

func addShowValues(flags *pflag.FlagSet) {
	flags.Bool(showValues, false, "show env values, arguments and ConfigMap data that came from a cluster or your values; never a Secret's")
}

type maskKey struct{}

// maskOf returns the command's one mask. What reads values or a cluster tells it so, and all output passes through it.
func maskOf(cmd *cobra.Command) *mask.Mask {
	m, ok := cmd.Context().Value(maskKey{}).(*mask.Mask)
	if !ok {
		m = &mask.Mask{}
		cmd.SetContext(context.WithValue(cmd.Context(), maskKey{}, m))
	}
	// The configuration file may have set the flag since the last call. A command without it shows nothing.
	m.Show, _ = cmd.Flags().GetBool(showValues)
	return m
}

// masked returns a result as it may be printed.
func masked[T any](cmd *cobra.Command, result T) T { return mask.Apply(maskOf(cmd), result) }

// maskPlan is for a command that changes a cluster. What it finds there is the cluster's,
// even if an old release shipped it, so only what the targets hold stays visible.
func maskPlan(cmd *cobra.Command, targets ...*history.Release) {
	m := maskOf(cmd)
	m.DropSources()
	m.AddCluster()
	for _, target := range targets {
		addRelease(m, target, history.Env{})
	}
}

// addRelease tells the mask what a rendered release holds by itself.
func addRelease(m *mask.Mask, release *history.Release, env history.Env) {
	s := mask.Source{Objects: history.Objects(release.Manifests)}
	if c := chart.Of(release); c != nil {
		s.Holds = c.Holds
		if len(env.Values) > 0 {
			s.Bare = func() []object.Object { return c.Bare(env) }
		}
	}
	m.AddSource(s)
}

// addInput is addRelease for input that may be the output of kubectl get. Only a server gives an object a UID.
func addInput(m *mask.Mask, release *history.Release, env history.Env) {
	written := *release
	written.Manifests = nil
	for _, manifest := range release.Manifests {
		if manifest.Object.Text("metadata", "uid") != "" {
			m.AddCluster(manifest.Object)
		} else {
			written.Manifests = append(written.Manifests, manifest)
		}
	}
	addRelease(m, &written, env)
}
