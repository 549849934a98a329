package guard

import (
	"context"
	"fmt"
	"maps"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/vestige-k8s/vestige/internal/cluster/kube"
	"github.com/vestige-k8s/vestige/internal/core/object"
)

// contains reports whether an object cannot exist without that Namespace or CRD.
func contains(container object.Object, id object.ID) bool {
	if container.ID().IsNamespace() {
		return id.Namespace == container.Name()
	}
	return id.Is(container.Text("spec", "group"), container.Text("spec", "names", "kind"))
}

// awaitKind waits until a restored CRD is established, and returns a client that knows its kind.
func awaitKind(ctx context.Context, client *kube.Client, crd object.Object) (*kube.Client, error) {
	err := wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		live, err := client.Get(ctx, kube.TargetOf(crd))
		return live.Condition("Established")["status"] == "True", err
	})
	if err != nil {
		return client, fmt.Errorf("waiting for %s: %w", crd.ID(), err)
	}
	kind := schema.GroupKind{Group: crd.Text("spec", "group"), Kind: crd.Text("spec", "names", "kind")}
	var served []kube.Resource
	for _, version := range crd.Items("spec", "versions") {
		if version["served"] == true {
			resource := kind.WithVersion(version.Text("name")).GroupVersion().WithResource(crd.Text("spec", "names", "plural"))
			served = append(served, kube.Resource{GroupVersionResource: resource, Kind: kind.Kind, Namespaced: crd.Text("spec", "scope") == "Namespaced"})
		}
	}
	informed := *client
	informed.Kinds = maps.Clone(client.Kinds)
	informed.Kinds[kind] = served
	return &informed, nil
}
