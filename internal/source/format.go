package source

import (
	"context"

	"github.com/vestige-k8s/vestige/internal/history"
	"github.com/vestige-k8s/vestige/internal/source/chart"
	"github.com/vestige-k8s/vestige/internal/source/payload"
	"github.com/vestige-k8s/vestige/internal/source/plain"
	"github.com/vestige-k8s/vestige/internal/source/tree"
)

// packaged reports whether a folder bears the marks of a format, and so is one release.
func packaged(t tree.Tree) bool {
	return chart.Is(t) || payload.Is(t)
}

// read turns a release's files into objects, by whichever format they are in.
func (l *loader) read(_ context.Context, t tree.Tree, file string) (*history.Release, error) {
	if file != "" {
		return readFile(t, file)
	}
	if chart.Is(t) {
		return chart.Load(t, l.Chart)
	}
	if payload.Is(t) {
		return payload.Load(t, l.Payload)
	}
	return plain.Load(t)
}

// readFile reads a release that is one rendered file, whatever its extension.
func readFile(t tree.Tree, file string) (*history.Release, error) {
	data, err := t.ReadFile(file)
	if err != nil {
		return nil, err
	}
	release := t.Release(history.Plain)
	return release, t.Add(release, file, data, history.Regular)
}
