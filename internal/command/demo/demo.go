// Package demo holds two small histories: a chart that renames a value, and a platform with the run-level bug.
package demo

import (
	"context"
	"embed"
	"fmt"
	"io/fs"
	"path"

	"github.com/vestige-k8s/vestige/internal/command/replay"
	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/sim/explore"
	"github.com/vestige-k8s/vestige/internal/sim/scenario"
	"github.com/vestige-k8s/vestige/internal/source/chart"
	"github.com/vestige-k8s/vestige/internal/source/payload"
	"github.com/vestige-k8s/vestige/internal/source/tree"
)

//go:embed chart releases
var files embed.FS

// Demo is one built-in history.
type Demo struct {
	dir string
	// Introduction tells its story.
	Introduction string
	load         func(tree.Tree) (*history.Release, error)
}

// Find returns the demo of that name, or for "" the platform's.
func Find(name string) (Demo, error) {
	switch name {
	case "chart":
		return Demo{name, `This demo replays two releases of a made-up chart. 1.1.0 renames persistence to storage, which is off by
default, so both releases render alike. To try your own chart: vestige replay ./charts/app
`, func(t tree.Tree) (*history.Release, error) { return chart.Load(t, nil) }}, nil
	case "", "openshift":
		return Demo{"releases", `This demo replays five releases of a made-up platform. The first ones label two namespaces
openshift.io/run-level, later ones drop the label, and 3.0.0 adds runAsNonRoot to a workload.
A fresh install of 3.0.0 works. For a Helm chart: vestige demo chart
`, func(t tree.Tree) (*history.Release, error) { return payload.Load(t, payload.Options{}) }}, nil
	}
	return Demo{}, fmt.Errorf("no demo %q; choose chart or openshift", name)
}

// Report replays the history as replay does without flags.
func (d Demo) Report(ctx context.Context) (*finding.Report, error) {
	entries, err := fs.ReadDir(files, d.dir)
	if err != nil {
		return nil, err
	}
	var releases []*history.Release
	for _, entry := range entries {
		release, err := d.load(tree.Tree{FS: files, Root: path.Join(d.dir, entry.Name()), Name: entry.Name(), Origin: "the demo"})
		if err != nil {
			return nil, err
		}
		releases = append(releases, release)
	}
	h, err := history.New(releases)
	if err != nil {
		return nil, err
	}
	s, err := scenario.New(ctx, h, scenario.Options{})
	if err != nil {
		return nil, err
	}
	return replay.Run(ctx, s, replay.Options{Explore: explore.AllKinds()})
}
