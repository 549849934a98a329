package audit

import (
	"fmt"

	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/schema"
	"github.com/vestige-k8s/vestige/internal/sim/replay"
)

type shipped = map[object.ID][]history.Manifest

// guessRelease returns the newest release whose additions and changes the cluster
// has, or "". What a release drops is no evidence: that may be the residue.
func (a *auditor) guessRelease(engine *replay.Engine) (string, error) {
	h, to := a.history, a.options.Replay.To
	last := len(h.Releases) - 1
	if to != "" {
		found, err := h.Find(to)
		if err != nil {
			return "", fmt.Errorf("--to: %w", err)
		}
		last = found
	}
	var previous shipped
	guess := -1
	for i, op := range a.options.Scenario.Operations[:last+1] {
		next := engine.Shipped(op)
		// A release that only drops things looks like the one before, unless it is said to be still ahead.
		ahead := i == last && to != "" && !a.options.NoLookahead
		if score := a.evidence(previous, next); score > 0 || score == 0 && i > 0 && guess == i-1 && !ahead {
			guess = i
		}
		previous = next
	}
	if guess < 0 {
		return "", nil
	}
	return h.Releases[guess].Name, nil
}

// whereElse points to the namespace with the most objects that are named like the history's.
func (a *auditor) whereElse(engine *replay.Engine) string {
	names := map[object.ID]bool{}
	for id := range engine.Shipped(a.options.Scenario.Operations.Last()) {
		if id.Namespace == a.options.Scenario.Namespace {
			names[object.ID{Group: id.Group, Kind: id.Kind, Name: id.Name}] = true
		}
	}
	counts, best := map[string]int{}, ""
	for _, id := range a.snapshot.Objects.IDs() {
		if namespace := id.Namespace; namespace != "" && names[object.ID{Group: id.Group, Kind: id.Kind, Name: id.Name}] {
			counts[namespace]++
			if counts[namespace] > counts[best] {
				best = namespace
			}
		}
	}
	if best == "" {
		return "check --namespace and --release-name"
	}
	return "some of those names are in " + best + ", so try --namespace " + best
}

// evidence is positive if the cluster made a hop, negative if it did not, and 0 if nothing tells.
// Changed fields outweigh new objects, which may have been left out or deleted.
func (a *auditor) evidence(before, after shipped) int {
	fields, present, absent := 0, 0, 0
	for id, manifests := range after {
		live, manifest := a.snapshot.Objects[id], manifests[len(manifests)-1]
		switch earlier := before[id]; {
		case manifest.Role == history.Hook || manifest.Role == history.ChartCRD:
		case len(earlier) == 0 && live != nil:
			present++
		case len(earlier) == 0 && a.snapshot.Gone(id):
			absent++
		case len(earlier) > 0 && a.snapshot.Whole(id):
			fields += fieldEvidence(live, earlier[len(earlier)-1].Object, manifest.Object)
		}
	}
	switch {
	case fields != 0:
		return fields
	case present > 0:
		return present
	}
	return -absent
}

func fieldEvidence(live, before, after object.Object) int {
	score := 0
	for _, d := range object.Diff(before.Content().Without("apiVersion"), after.Content().Without("apiVersion"), schema.ShapeOf(after, nil)) {
		switch value, _ := live.At(d.Path); {
		case d.Right == nil || object.IsSecretValue(live.ID(), d.Path):
		case d.Left != nil && object.Covers(value, d.Left) && object.Covers(value, d.Right):
		case object.Covers(value, d.Right):
			score++
		case value == nil && d.Left == nil, d.Left != nil && object.Covers(value, d.Left):
			score--
		}
	}
	return score
}
