package apply

import (
	"context"
	"sync"
	"sync/atomic"

	"k8s.io/client-go/rest"

	"github.com/vestige-k8s/vestige/internal/cluster/kube"
)

// cluster is a client that can learn of new kinds.
type cluster struct {
	config *rest.Config
	client atomic.Pointer[kube.Client]
	// discovering lets one rediscovery serve everyone who waits for it.
	discovering sync.Mutex
}

func connect(ctx context.Context, config *rest.Config) (*cluster, error) {
	c := &cluster{config: config}
	return c, c.rediscover(ctx)
}

func (c *cluster) api() *kube.Client { return c.client.Load() }

func (c *cluster) rediscover(ctx context.Context) error {
	stale := c.api()
	c.discovering.Lock()
	defer c.discovering.Unlock()
	if c.api() != stale {
		return nil
	}
	client, err := kube.Connect(ctx, c.config)
	if err == nil {
		c.client.Store(client)
	}
	return err
}

// serves reports whether the server has the kind in exactly that API version.
func (c *cluster) serves(t kube.Target) bool {
	resource, err := c.api().Resource(t)
	return err == nil && resource.APIVersion() == t.APIVersion
}
