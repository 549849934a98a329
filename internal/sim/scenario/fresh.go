package scenario

import (
	"fmt"
	"slices"

	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
)

// FreshCluster is what a real cluster holds that was never upgraded. What it has is no orphan, though no manifest ships it.
type FreshCluster struct {
	objects object.Set
	// version is the OpenShift release that it records; "" if it records none.
	version string
}

// NewFreshCluster refuses a cluster that records an upgrade, as its own orphans would hide the history's.
func NewFreshCluster(objects object.Set) (*FreshCluster, error) {
	c := &FreshCluster{objects: objects}
	past := objects[object.ID{Group: "config.openshift.io", Kind: "ClusterVersion", Name: "version"}].Items("status", "history")
	if len(past) == 0 {
		return c, nil
	}
	c.version = past[0].Text("version")
	if born := past[len(past)-1].Text("version"); !slices.Equal(minorOf(born), minorOf(c.version)) {
		return nil, fmt.Errorf("the cluster was installed at %s and upgraded to %s, so it may hold orphans itself; give one that was never upgraded", born, c.version)
	}
	return c, nil
}

// Has reports whether the cluster holds an object that a release shipped for the last time. One
// that was installed at that release or before may have it from a manifest, and so proves nothing.
func (c *FreshCluster) Has(id object.ID, lastShipped *history.Release) bool {
	if c == nil || c.objects[id] == nil {
		return false
	}
	at, shipped := minorOf(c.version), minorOf(lastShipped.RulesOf())
	return at == nil || shipped == nil || slices.Compare(at, shipped) > 0
}

func minorOf(name string) []uint64 {
	v, ok := history.ParseVersion(name)
	if !ok {
		return nil
	}
	return []uint64{v.Number(0), v.Number(1)}
}
