// Package demo holds a small history with the run-level bug in it.
package demo

import (
	"context"
	"embed"
	"io/fs"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/sim/replay"
	"github.com/vestige-k8s/vestige/internal/sim/scenario"
	"github.com/vestige-k8s/vestige/internal/source/payload"
	"github.com/vestige-k8s/vestige/internal/source/tree"
)

//go:embed releases
var files embed.FS

// Introduction tells the story that the history holds.
const Introduction = `This demo replays five releases of a made-up platform. The first ones label two namespaces
openshift.io/run-level, later ones drop the label, and 3.0.0 adds runAsNonRoot to a workload.
A fresh install of 3.0.0 works. To try your own releases: vestige replay --help
`

// Report replays the embedded history.
func Report(ctx context.Context) (*finding.Report, error) {
	entries, err := fs.ReadDir(files, "releases")
	if err != nil {
		return nil, err
	}
	var releases []*history.Release
	for _, entry := range entries {
		release, err := payload.Load(tree.Tree{FS: files, Root: "releases/" + entry.Name(), Name: entry.Name(), Origin: "the demo"}, payload.Options{})
		if err != nil {
			return nil, err
		}
		releases = append(releases, release)
	}
	h, err := history.New(releases)
	if err != nil {
		return nil, err
	}
	engine, err := replay.Open(ctx, h, scenario.Options{})
	if err != nil {
		return nil, err
	}
	return engine.Report(ctx)
}
