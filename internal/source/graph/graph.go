// Package graph reads a Cincinnati update graph: the hops that OpenShift offers between its releases.
package graph

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/manifest"
)

// Graph is one channel's releases and hops.
type Graph struct {
	Nodes []Node
	// Hops include the conditional ones, which a cluster may take despite a known risk.
	Hops []Hop
}

// Node is a release.
type Node struct {
	Version string `json:"version"`
	// Payload is its release image.
	Payload string `json:"payload"`
}

// Hop is an upgrade between two versions.
type Hop struct {
	From string `json:"from"`
	To   string `json:"to"`
}

// Is reports whether text is a graph, even a broken one, rather than a manifest.
func Is(data []byte) bool {
	data = manifest.UTF8(data)
	has := func(key string) bool { return bytes.Contains(data, []byte(`"`+key+`"`)) }
	return has("nodes") && has("edges") && !bytes.Contains(data, []byte("apiVersion"))
}

// Parse reads a graph as the update service sends it. The name labels errors.
func Parse(name string, data []byte) (*Graph, error) {
	data = manifest.UTF8(data)
	var reply struct {
		Nodes       []Node
		Edges       [][]int
		Conditional []struct{ Edges []Hop } `json:"conditionalEdges"`
	}
	if err := json.Unmarshal(data, &reply); err != nil {
		return nil, manifest.JSONFault(name, "an update graph", data, err)
	}
	g := &Graph{Nodes: reply.Nodes}
	if len(g.Nodes) == 0 {
		return nil, fmt.Errorf("%s: the update graph has no releases; check the channel", name)
	}
	if i := slices.IndexFunc(g.Nodes, func(n Node) bool { return n.Version == "" }); i >= 0 {
		return nil, fmt.Errorf("%s: nodes[%d] has no version", name, i)
	}
	for i, edge := range reply.Edges {
		if len(edge) != 2 || slices.Min(edge) < 0 || slices.Max(edge) >= len(g.Nodes) {
			return nil, fmt.Errorf("%s: edges[%d] is %v, not two indexes into the %d nodes", name, i, edge, len(g.Nodes))
		}
		g.Hops = append(g.Hops, Hop{g.Nodes[edge[0]].Version, g.Nodes[edge[1]].Version})
	}
	for _, risky := range reply.Conditional {
		g.Hops = append(g.Hops, risky.Edges...)
	}
	return g, nil
}

// Reason returns the explanation in the update service's reply to a bad request, or "".
func Reason(reply []byte) string {
	var refusal struct{ Value string }
	_ = json.Unmarshal(reply, &refusal) // Any other reply explains nothing.
	return refusal.Value
}

// Previous returns, for each of a history's releases, those that the hops lead
// to it from. A hop between versions that mean the same release is no hop.
func Previous(hops []Hop, releases []string) [][]string {
	index := history.NewIndex(releases)
	from := make([][]int, len(releases))
	for _, hop := range hops {
		if i, j := index.Find(hop.From), index.Find(hop.To); i >= 0 && i < j {
			from[j] = append(from[j], i)
		}
	}
	previous := make([][]string, len(releases))
	for j := range releases {
		slices.Sort(from[j])
		previous[j] = []string{}
		for _, i := range slices.Compact(from[j]) {
			previous[j] = append(previous[j], releases[i])
		}
	}
	return previous
}
