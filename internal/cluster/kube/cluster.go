package kube

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/vestige-k8s/vestige/internal/core/object"
)

const (
	crdPollInterval = 50 * time.Millisecond
	// crdTimeout allows for a busy machine.
	crdTimeout = time.Minute
)

// Cluster replaces its client as CRDs bring new kinds. It is safe for concurrent use.
type Cluster struct {
	client atomic.Pointer[Client]
	// discovering lets one rediscovery serve everyone who waits for it.
	discovering sync.Mutex
}

// NewCluster starts from what the client has discovered.
func NewCluster(client *Client) *Cluster {
	c := &Cluster{}
	c.client.Store(client)
	return c
}

// Client returns the client of the latest discovery.
func (c *Cluster) Client() *Client { return c.client.Load() }

// Discover repeats discovery if a target is not served, and reports whether all then are.
func (c *Cluster) Discover(ctx context.Context, targets ...Target) (served bool, err error) {
	stale := c.Client()
	if stale.Serves(targets...) {
		return true, nil
	}
	c.discovering.Lock()
	defer c.discovering.Unlock()
	if c.Client() == stale {
		client, err := Connect(ctx, stale.Config)
		if err != nil {
			return false, err
		}
		c.client.Store(client)
	}
	return c.Client().Serves(targets...), nil
}

// AwaitCRD waits until a v1 CRD is established and discovery shows each served version, and ready, if given, accepts it.
func (c *Cluster) AwaitCRD(ctx context.Context, crd object.Object, ready func(Target) bool) error {
	var versions []Target
	for _, version := range crd.Items("spec", "versions") {
		if kind := KindOf(crd); version["served"] == true {
			versions = append(versions, Target{kind, kind.Group + "/" + version.Text("name")})
		}
	}
	err := wait.PollUntilContextTimeout(ctx, crdPollInterval, crdTimeout, true, func(ctx context.Context) (bool, error) {
		// An earlier discovery may show the kind of a CRD that has since been deleted and created again.
		if live, err := c.Client().Get(ctx, TargetOf(crd)); live.Condition("Established")["status"] != "True" {
			return false, err
		}
		served, err := c.Discover(ctx, versions...)
		return served && (ready == nil || !slices.ContainsFunc(versions, func(t Target) bool { return !ready(t) })), err
	})
	if err != nil {
		return fmt.Errorf("waiting for %s to be served: %w", crd.ID(), err)
	}
	return nil
}

// KindOf returns the group and kind that a CRD defines.
func KindOf(crd object.Object) object.ID {
	return object.ID{Group: crd.Text("spec", "group"), Kind: crd.Text("spec", "names", "kind")}
}
