package live

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/vestige-k8s/vestige/internal/cluster/kube"
	"github.com/vestige-k8s/vestige/internal/core/object"
)

// Lookup answers a template's lookup, in which an empty name or namespace matches any. The objects hold Secrets' values.
func Lookup(client *kube.Client) func(context.Context, object.ID) ([]object.Object, error) {
	return func(ctx context.Context, query object.ID) (found []object.Object, err error) {
		versions := client.Kinds[schema.GroupKind{Group: query.Group, Kind: query.Kind}]
		switch {
		case len(versions) == 0, query.Name != "" && query.Namespace == "" && versions[0].Namespaced:
			return nil, nil
		case query.Name != "":
			o, err := client.Get(ctx, kube.Target{ID: query})
			if o != nil {
				found = append(found, o)
			}
			return found, err
		}
		err = client.List(ctx, kube.Query{Resource: versions[0], Namespace: query.Namespace, MetadataOnly: query.IsCRD()}, func(o object.Object) { found = append(found, o) })
		// Rendering lists the CRDs for .Capabilities too, which discovery has answered.
		if query.IsCRD() && apierrors.IsForbidden(err) {
			return nil, nil
		}
		return found, err
	}
}
