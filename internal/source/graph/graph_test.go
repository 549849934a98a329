package graph

import (
	"strings"
	"testing"
)

var faults = map[string]string{
	`{"nodes": [], "edges": []}`:                              "no releases",
	`{"nodes": [{"payload": "a"}], "edges": []}`:              "nodes[0] has no version",
	`{"nodes": [{"version": "4.1.0"}], "edges": [[0, 1]]}`:    "edges[0] is [0 1]",
	`{"nodes": [{"version": "4.1.0"}], "edges": [[-1, 0]]}`:   "edges[0]",
	`{"nodes": [{"version": "4.1.0"}], "edges": [[]]}`:        "edges[0]",
	"{\"nodes\": [],\n\"edges\": [[\"4.1.0\", \"4.2.0\"]]}":   "graph.json:2: not an update graph: unexpected string",
	"{\"nodes\": [\n{\"version\": \"4.1.0\"},\n{\"version\":": "graph.json:3",
}

func TestFaultsNameTheirPlace(t *testing.T) {
	for text, want := range faults {
		if _, err := Parse("graph.json", []byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: error = %v, want %q", text, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(`{"nodes": [{"version": "4.1.0"}, {"version": "4.2.0"}], "edges": [[0, 1], [1, 0]], "conditionalEdges": [{"edges": [{"from": "4.1", "to": "4.1"}]}]}`)
	for text := range faults {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if g, err := Parse("graph.json", []byte(text)); err == nil {
			if previous := Previous(g.Hops, []string{"4.1", "4.2"}); len(previous[0]) > 0 || len(previous[1]) > 1 {
				t.Errorf("hops lead backwards or repeat: %v", previous)
			}
		}
	})
}
