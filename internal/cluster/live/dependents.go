package live

import (
	"context"
	"fmt"
	"sync"

	"github.com/vestige-k8s/vestige/internal/cluster/kube"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/removal"
	"github.com/vestige-k8s/vestige/internal/sys/parallel"
)

// Collector reads what the garbage collector knows, once for each namespace. The zero value is ready, and safe for concurrent use.
type Collector struct {
	mu   sync.Mutex
	read map[string]removal.Dependents
}

// Dependents returns the objects that an owner in the namespace can have; "" is for a cluster-scoped owner.
func (c *Collector) Dependents(ctx context.Context, client *kube.Client, namespace string) (removal.Dependents, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if found, ok := c.read[namespace]; ok {
		return found, nil
	}
	found, err := readDependents(ctx, client, namespace)
	if err != nil {
		return found, fmt.Errorf("looking for owned objects: %w", err)
	}
	if c.read == nil {
		c.read = map[string]removal.Dependents{}
	}
	c.read[namespace] = found
	return found, nil
}

func readDependents(ctx context.Context, client *kube.Client, namespace string) (removal.Dependents, error) {
	var queries []kube.Query
	for kind, versions := range client.Kinds {
		if r := versions[0]; r.Listable && !isView(kind) && kind.Kind != "Event" && (r.Namespaced || namespace == "") {
			queries = append(queries, kube.Query{Resource: r, Namespace: namespace, MetadataOnly: true})
		}
	}
	var mu sync.Mutex
	found := removal.Dependents{Of: map[string][]object.Object{}}
	err := parallel.Each(ctx, parallelReads, queries, func(ctx context.Context, query kube.Query) error {
		err := client.List(ctx, query, func(o object.Object) {
			mu.Lock()
			defer mu.Unlock()
			for _, owner := range o.Items("metadata", "ownerReferences") {
				found.Of[owner.Text("uid")] = append(found.Of[owner.Text("uid")], o.Without("metadata", "managedFields"))
			}
		})
		if err == nil || !kube.IsAnswer(err) && query.Resource.Group == "" || ctx.Err() != nil {
			return err
		}
		// Few users may list every kind, and an aggregated API may be down, so only the kinds for data are required.
		switch name := query.Resource.String(); name {
		case "persistentvolumeclaims", "secrets", "configmaps":
			mu.Lock()
			defer mu.Unlock()
			found.Unread = max(found.Unread, name)
		}
		return nil
	})
	return found, err
}
