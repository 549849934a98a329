package verify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	release "helm.sh/helm/v4/pkg/release/v1"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/replay"
	"github.com/vestige-k8s/vestige/internal/sim/scenario"
	"github.com/vestige-k8s/vestige/internal/source/chart"
)

// VerifyValues has Helm take one hop on the real server, for a finding about the values themselves. For a value that is
// ignored, other is the same hop with another value: Helm must then store two manifests before it, and one after.
func (v *Verifier) VerifyValues(ctx context.Context, f *finding.Finding, hop, other *scenario.Scenario) error {
	if f.Type == finding.ValueIgnored && other == nil {
		f.Verified = &finding.Verification{Skipped: true, Note: "the value still reaches the manifest, and only the application could say that it is wrong there"}
		return nil
	}
	if err := cmp.Or(v.start(ctx), ctx.Err()); err != nil {
		return err
	}
	c, err := connect(ctx, v.plane.Config)
	if err != nil {
		return err
	}
	fmt.Fprintf(v.Progress, "verify: the values of finding %s\n", f.Key)
	with, err := c.upgrade(ctx, hop)
	without := with
	if err == nil && other != nil {
		without, err = c.upgrade(ctx, other)
	}
	if err != nil {
		return cmp.Or(ctx.Err(), fmt.Errorf("--verify: %w", err))
	}
	f.Verified = judgeValues(f, with, without)
	return nil
}

// upgrade is what Helm made of one hop.
type upgrade struct {
	// manifests are those that Helm stored, for each operation that it completed.
	manifests []string
	err       error
}

func judgeValues(f *finding.Finding, with, without upgrade) *finding.Verification {
	switch fault := cmp.Or(with.err, without.err); {
	case f.Type == finding.UpgradeBlocked && len(with.manifests) == 1:
		return confirmed()
	case fault != nil:
		return notRun("the route", fault)
	case f.Type == finding.UpgradeBlocked:
		return unconfirmed("the real upgrade was accepted")
	case with.manifests[0] == without.manifests[0]:
		return unconfirmed("with Helm the value changes nothing before the upgrade")
	case with.manifests[1] != without.manifests[1]:
		return unconfirmed("with Helm the value still changes the manifest after the upgrade")
	}
	return confirmed()
}

// upgrade leaves the cluster as it found it. Its error is about the server, never about the hop.
func (c *cluster) upgrade(ctx context.Context, hop *scenario.Scenario) (result upgrade, err error) {
	// The engine is only asked what the releases ship, and the target may not render.
	shipping := *hop
	if _, err := hop.Installs(); err != nil {
		shipping.Operations = hop.Operations[:1]
	}
	engine, err := replay.New(&shipping)
	if err != nil {
		return result, err
	}
	r := &run{cluster: c, engine: engine, trial: &trial{route: shipping.Operations.Names()}}
	if err = r.prepare(); err == nil {
		err = r.defineForeignKinds()
	}
	for _, op := range hop.Operations {
		var manifest string
		if err == nil {
			manifest, err = r.storedAfter(ctx, op)
		}
		if err == nil {
			result.manifests = append(result.manifests, manifest)
		}
	}
	result.err = err
	return result, errors.Join(ctx.Err(), c.removeAll(ctx, object.ID{}))
}

// storedAfter runs Helm, and returns the manifest and hooks that it records.
func (r *run) storedAfter(ctx context.Context, op *scenario.Operation) (string, error) {
	if err := r.runHelm(ctx, op); err != nil {
		return "", err
	}
	config, err := r.cluster.helmConfig(ctx, r.engine.Scenario().Namespace, chart.HelmInput{})
	if err != nil {
		return "", err
	}
	stored, err := config.Releases.Last(r.helmRelease)
	if err != nil {
		return "", err
	}
	record, ok := stored.(*release.Release)
	if !ok {
		return "", fmt.Errorf("helm stored a record of the type %T", stored)
	}
	text := record.Manifest
	for _, hook := range record.Hooks {
		if !slices.Contains(hook.Events, release.HookTest) {
			text += hook.Manifest
		}
	}
	return text, nil
}
