package source

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/source/fetch"
	"github.com/vestige-k8s/vestige/internal/source/graph"
	"github.com/vestige-k8s/vestige/internal/source/medium"
	"github.com/vestige-k8s/vestige/internal/source/tree"
)

// link sets the hops that only the whole history can tell.
func (l *loader) link(h *history.History, graphs []*graph.Graph) error {
	if len(graphs) > 0 {
		var hops []graph.Hop
		for _, g := range graphs {
			hops = append(hops, g.Hops...)
		}
		previous := graph.Previous(hops, h.Names())
		if len(h.Releases) > 1 && len(slices.Concat(previous...)) == 0 {
			return fmt.Errorf("the update graph has no hop between any of the releases (%s); check its channel", medium.Brief(h.Names()))
		}
		for i, release := range h.Releases {
			if release.Name != history.WorkingTreeName {
				release.Previous = previous[i]
			}
		}
	}
	// Until its version is raised, a working tree declares the hops of the release that it follows.
	if n := len(h.Releases); n > 1 {
		if target := h.Releases[n-1]; target.Name == history.WorkingTreeName && target.Previous != nil && !slices.Contains(target.Previous, h.Releases[n-2].Name) {
			target.Previous = append(target.Previous, h.Releases[n-2].Name)
		}
	}
	return nil
}

func (l *loader) readGraph(ctx context.Context, location string) (*graph.Graph, error) {
	address, err := httpURL(location)
	if err != nil {
		return nil, err
	}
	file := location
	if address != nil {
		if file, err = l.downloads.Get(ctx, fetch.Request{URL: address, Accept: "application/json"}); err != nil {
			if refusal, ok := errors.AsType[*fetch.StatusError](err); ok && graph.Reason(refusal.Body) != "" {
				err = fmt.Errorf("%w: %q", err, graph.Reason(refusal.Body))
			}
			return nil, err
		}
	}
	data, err := os.ReadFile(file)
	if err != nil {
		return nil, tree.Fault(location, err)
	}
	return graph.Parse(fetch.Shown(location), data)
}

// payloadsOf returns the release images that graphs name, for a run with no other source.
func (l *loader) payloadsOf(graphs []*graph.Graph) []medium.Entry {
	var entries []medium.Entry
	seen := map[string]bool{}
	for _, g := range graphs {
		for _, node := range g.Nodes {
			if !seen[node.Version] {
				seen[node.Version] = true
				entries = append(entries, medium.Entry{
					Name: node.Version, Origin: node.Payload, PreRelease: medium.IsPreRelease(node.Version),
					Open: func(ctx context.Context) (medium.Files, error) { return l.pull(ctx, node.Payload) },
				})
			}
		}
	}
	return entries
}
