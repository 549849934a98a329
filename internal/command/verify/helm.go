package verify

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"strings"

	"helm.sh/helm/v4/pkg/action"
	"helm.sh/helm/v4/pkg/chart/common"
	helmchart "helm.sh/helm/v4/pkg/chart/v2"
	helmkube "helm.sh/helm/v4/pkg/kube"

	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver"
	"github.com/vestige-k8s/vestige/internal/sim/applier"
	"github.com/vestige-k8s/vestige/internal/sim/applier/helm"
	"github.com/vestige-k8s/vestige/internal/sim/replay"
	"github.com/vestige-k8s/vestige/internal/sim/scenario"
	"github.com/vestige-k8s/vestige/internal/source/chart"
)

func isHelm(op *scenario.Operation) bool {
	_, ok := op.Tool.(helm.Applier)
	return ok
}

// applyRelease runs `helm upgrade --install` through Helm's own actions. Helm's
// error is only text, so the replay's refusals say which objects it may be about.
func (r *run) applyRelease(ctx context.Context, i int) error {
	err := r.runHelm(ctx, r.operations[i])
	if r.operations[i].Failed && err != nil {
		return ctx.Err()
	}
	if err == nil || i == 0 {
		return err
	}
	outcome, replayErr := r.engine.Cluster(ctx, r.operations[:i+1]...)
	if replayErr != nil {
		return errors.Join(err, replayErr)
	}
	suspects := slices.DeleteFunc(outcome.Refusals, func(s replay.Refusal) bool { return s.At != r.operations[i].Name })
	for err != nil {
		var named, others []replay.Refusal
		for _, s := range suspects {
			if isAbout(err.Error(), s) {
				named = append(named, s)
			} else {
				others = append(others, s)
			}
		}
		if len(named) == 0 {
			return err
		}
		var stuck error
		for _, s := range named {
			stuck = cmp.Or(r.recreate(ctx, refusal{s.ID, s.At, err.Error()}), stuck)
			if s.Reason == apiserver.Allocated {
				stuck = cmp.Or(r.cluster.remove(ctx, s.Holder), stuck)
			}
		}
		if stuck != nil {
			return stuck
		}
		suspects, err = others, r.runHelm(ctx, r.operations[i])
	}
	return nil
}

func isAbout(message string, s replay.Refusal) bool {
	if !isObject(s.ID) {
		if s.Reason == apiserver.TooLarge {
			return strings.Contains(message, "create: failed to create")
		}
		return strings.Contains(message, "/templates/") || strings.Contains(message, "schema")
	}
	// A message may have the kind's plural, in which "Policy" ends otherwise.
	kind := strings.ToLower(strings.TrimSuffix(s.ID.Kind, "y"))
	named := strings.Contains(message, strconv.Quote(s.ID.Name)) || strings.Contains(message, "/"+s.ID.Name+" ")
	return named && strings.Contains(strings.ToLower(message), kind)
}

func (r *run) runHelm(ctx context.Context, op *scenario.Operation) error {
	s, serverSide := r.engine.Scenario(), op.Tool.Traits().ServerSide
	input, err := helmInput(op.Release, s.Env(op))
	if err != nil {
		return err
	}
	config, err := r.cluster.helmConfig(ctx, s.Namespace, input)
	if err != nil {
		return err
	}
	// Helm 4's client-side path is Helm 3's.
	if r.helmRelease == "" {
		install := action.NewInstall(config)
		install.ReleaseName, install.Namespace = s.Name, s.Namespace
		install.ServerSideApply, install.WaitStrategy = serverSide, helmkube.HookOnlyStrategy
		// An install that was refused may have left its record.
		install.Replace, install.DisableOpenAPIValidation = true, true
		if _, err = install.RunWithContext(ctx, input.Chart, input.Values); err == nil {
			r.helmRelease = install.ReleaseName
		}
		return err
	}
	if op.Verb == applier.Rollback {
		return r.rollBack(ctx, config, op)
	}
	if op.Failed {
		config.KubeClient = failing{config.KubeClient}
	}
	upgrade := action.NewUpgrade(config)
	upgrade.Namespace, upgrade.ReuseValues = s.Namespace, op.ReuseValues
	upgrade.WaitStrategy, upgrade.DisableOpenAPIValidation = helmkube.HookOnlyStrategy, true
	if !serverSide {
		upgrade.ServerSideApply = "false"
	}
	_, err = upgrade.RunWithContext(ctx, r.helmRelease, input.Chart, input.Values)
	return err
}

// helmInput wraps a release that is not a chart in one that prints its manifests.
func helmInput(release *history.Release, env history.Env) (chart.HelmInput, error) {
	if c := chart.Of(release); c != nil {
		return c.ForHelm(env)
	}
	var text []byte
	for _, m := range release.Manifests {
		data, err := json.Marshal(m.Object)
		if err != nil {
			return chart.HelmInput{}, err
		}
		text = append(append(append(text, "---\n"...), data...), '\n')
	}
	return chart.HelmInput{Chart: &helmchart.Chart{
		Metadata:  &helmchart.Metadata{APIVersion: helmchart.APIVersionV2, Name: "manifests", Version: "0.0.0"},
		Files:     []*common.File{{Name: "all", Data: text}},
		Templates: []*common.File{{Name: "templates/all.yaml", Data: []byte(`{{ .Files.Get "all" }}`)}},
	}}, nil
}
