// Package preflight says what one helm upgrade would do to a real cluster. It finds the chart as Helm does, and leaves the rest to audit.
package preflight

import (
	"context"
	"fmt"
	"os"

	"github.com/vestige-k8s/vestige/internal/command/audit"
	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/source"
)

// Options are the arguments of helm upgrade.
type Options struct {
	audit.Options
	Chart Chart
	// PostRenderer is never run.
	PostRenderer string
	// Source says how the chart's missing dependencies are fetched.
	Source source.Options
}

// Run reports on the upgrade. It only reads.
func Run(ctx context.Context, read audit.Reader, o *Options) (*finding.Report, error) {
	target, err := o.open(ctx)
	if err != nil {
		return nil, err
	}
	report, err := audit.Preflight(ctx, read, target, &o.Options)
	if err == nil && o.PostRenderer != "" {
		report.Unread = append(report.Unread, finding.Unread{What: "what the post-renderer changes", Why: "preflight runs no programs, and has checked the chart's own output"})
	}
	return report, err
}

func (o *Options) open(ctx context.Context) (*history.Release, error) {
	path := o.Chart.Name
	if !o.Chart.isLocal() {
		if o.Source.Downloads.Offline {
			return nil, fmt.Errorf("--offline: %s is not on disk; get it with helm pull", o.Chart)
		}
		dir, err := os.MkdirTemp("", "vestige-chart-")
		if err != nil {
			return nil, err
		}
		defer os.RemoveAll(dir)
		if path, err = o.Chart.download(ctx, dir, o.Source.Registry.PlainHTTP); err != nil {
			return nil, err
		}
	}
	release, err := source.OpenRelease(ctx, path, o.Source)
	if err != nil {
		return nil, err
	}
	if release.Format != history.Chart {
		return nil, fmt.Errorf("%s is not a chart, as it has no Chart.yaml; for manifests, use vestige audit --history and --to", o.Chart)
	}
	release.Name = release.ChartVersion
	if path != o.Chart.Name {
		release.Origin, release.Dir = o.Chart.String(), ""
	}
	return release, nil
}
