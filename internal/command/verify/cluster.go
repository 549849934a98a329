package verify

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	corev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/vestige-k8s/vestige/internal/cluster/kube"
	"github.com/vestige-k8s/vestige/internal/cluster/remote"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver"
)

const (
	pollInterval = 25 * time.Millisecond
	// settleTimeout allows for a busy machine.
	settleTimeout = 2 * time.Minute
)

// cluster is a bare API server, and does the work of the controllers that finish deletions.
type cluster struct {
	config *rest.Config
	api    *remote.API
	core   corev1.CoreV1Interface
	// baseline is what the server made for itself.
	baseline object.Set
}

func connect(ctx context.Context, config *rest.Config) (*cluster, error) {
	c := &cluster{config: rest.CopyConfig(config)}
	c.config.WarningHandler = rest.NoWarnings{}
	var err error
	if c.core, err = corev1.NewForConfig(c.config); err != nil {
		return nil, err
	}
	if c.api, err = remote.New(ctx, c.config); err != nil {
		return nil, err
	}
	c.baseline, err = c.inventory(ctx, object.ID{})
	return c, err
}

// isServersOwn picks out what the server keeps making for itself after it is ready.
func isServersOwn(id object.ID, o object.Object) bool {
	switch id.Kind {
	case "Event", "ComponentStatus", "IPAddress", "ServiceCIDR":
		return true
	case "Namespace":
		return slices.Contains([]string{"default", "kube-system", "kube-public", "kube-node-lease"}, id.Name)
	}
	return slices.ContainsFunc(o.Items("metadata", "managedFields"), func(entry object.Object) bool {
		return entry.Text("operation") == "Update" && entry["subresource"] == nil &&
			(entry.Text("manager") == "kube-apiserver" || entry.Text("manager") == "api-priority-and-fairness-config-producer-v1")
	})
}

// inventory returns the metadata of every object that a release may have made,
// of the kind and in the namespace that within names, if any.
func (c *cluster) inventory(ctx context.Context, within object.ID) (object.Set, error) {
	client, err := kube.Connect(ctx, c.config)
	if err != nil {
		return nil, err
	}
	all := object.Set{}
	for kind, versions := range client.Kinds {
		if !versions[0].Listable || within.Kind != "" && !within.Is(kind.Group, kind.Kind) || within.Namespace != "" && !versions[0].Namespaced {
			continue
		}
		err := client.List(ctx, kube.Query{Resource: versions[0], Namespace: within.Namespace, MetadataOnly: true}, func(o object.Object) {
			id := object.ID{Group: kind.Group, Kind: kind.Kind, Namespace: o.Namespace(), Name: o.Name()}
			if !isServersOwn(id, o) {
				all[id] = o
			}
		})
		// A CRD may have gone since discovery.
		if err != nil && !apierrors.IsNotFound(err) {
			return nil, err
		}
	}
	return all, nil
}

func (c *cluster) get(id object.ID, apiVersion string) (object.Object, error) {
	return c.api.Do(apiserver.Request{Verb: apiserver.Get, ID: id, APIVersion: apiVersion})
}

// remove deletes objects and waits until they are gone.
func (c *cluster) remove(ctx context.Context, ids ...object.ID) error {
	for _, id := range ids {
		if _, err := c.api.Do(apiserver.Request{Verb: apiserver.Delete, ID: id}); err != nil {
			return err
		}
	}
	for _, id := range ids {
		if err := c.finishDeletion(ctx, id); err != nil {
			return err
		}
	}
	return nil
}

// finishDeletion waits for an object that is being deleted, in place of the controllers that it waits for.
func (c *cluster) finishDeletion(ctx context.Context, id object.ID) error {
	err := wait.PollUntilContextTimeout(ctx, pollInterval, settleTimeout, true, func(ctx context.Context) (bool, error) {
		o, err := c.get(id, "")
		if err != nil || o.Get("metadata", "deletionTimestamp") == nil {
			return true, err
		}
		if err := c.release(ctx, id, o); !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
			return false, err
		}
		return false, nil
	})
	if err != nil {
		return fmt.Errorf("deleting %s: %w", id, err)
	}
	return nil
}

func (c *cluster) release(ctx context.Context, id object.ID, o object.Object) error {
	switch {
	case id.IsCRD():
		// The server deletes a CRD's objects itself, but not past their finalizers.
		return c.removeAll(ctx, kube.KindOf(o))
	case len(o.List("metadata", "finalizers")) > 0:
		_, err := c.api.Do(apiserver.Request{
			Verb: apiserver.Patch, ID: id, PatchType: types.MergePatchType, Body: object.Object{}.With(nil, "metadata", "finalizers"),
		})
		return err
	case id.IsNamespace():
		if err := c.removeAll(ctx, object.ID{Namespace: id.Name}); err != nil {
			return err
		}
		namespace, err := c.core.Namespaces().Get(ctx, id.Name, metav1.GetOptions{})
		if err == nil {
			namespace.Spec.Finalizers = nil
			_, err = c.core.Namespaces().Finalize(ctx, namespace, metav1.UpdateOptions{})
		}
		return err
	}
	return nil
}

// removeAll removes the inventory, containers last.
func (c *cluster) removeAll(ctx context.Context, within object.ID) error {
	all, err := c.inventory(ctx, within)
	if err != nil {
		return err
	}
	maps.DeleteFunc(all, func(id object.ID, _ object.Object) bool { return c.baseline[id] != nil })
	ids := slices.SortedFunc(maps.Keys(all), object.ContainersFirst)
	slices.Reverse(ids)
	return c.remove(ctx, ids...)
}
