package kube

import (
	"cmp"
	"context"
	"errors"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/vestige-k8s/vestige/internal/core/object"
)

const (
	defaultPageSize = 500
	// maxRestarts bounds how often a list begins again because its token expired.
	maxRestarts = 3
	// A server too old for metadata-only lists sends whole objects.
	acceptMetadata = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json"
)

// Query selects what to list.
type Query struct {
	Resource Resource
	// Namespace is "" for all.
	Namespace      string
	Fields, Labels string
	MetadataOnly   bool
	// PageSize is 0 for the usual size.
	PageSize int
}

// List passes each object to visit, a page at a time. After a page token has
// expired, visit may see an object twice.
func (c *Client) List(ctx context.Context, q Query, visit func(object.Object)) error {
	for token, restarts := "", 0; ; {
		page, err := retryRead(ctx, func() (object.Object, error) { return c.page(ctx, q, token) })
		if status, ok := errors.AsType[*apierrors.StatusError](err); ok && (apierrors.IsResourceExpired(err) || apierrors.IsGone(err)) {
			// The server may offer a token that goes on from the same key, at a newer revision.
			offered := status.ErrStatus.Continue
			if offered == "" || offered == token {
				restarts++
				if restarts > maxRestarts {
					return err
				}
			}
			token = offered
			continue
		}
		if err != nil {
			return err
		}
		for _, item := range page.Items("items") {
			item["apiVersion"], item["kind"] = q.Resource.APIVersion(), q.Resource.Kind
			visit(item)
		}
		token = page.Text("metadata", "continue")
		if token == "" {
			return nil
		}
	}
}

// ListKind is List for the resource of a target's kind.
func (c *Client) ListKind(ctx context.Context, kind Target, q Query, visit func(object.Object)) (err error) {
	if q.Resource, err = c.Resource(kind); err != nil {
		return err
	}
	return c.List(ctx, q, visit)
}

func (c *Client) page(ctx context.Context, q Query, token string) (object.Object, error) {
	request := q.Resource.at(c.rest.Get(), q.Namespace).Param("limit", strconv.Itoa(cmp.Or(q.PageSize, defaultPageSize)))
	for name, value := range map[string]string{"continue": token, "fieldSelector": q.Fields, "labelSelector": q.Labels} {
		if value != "" {
			request = request.Param(name, value)
		}
	}
	if q.MetadataOnly {
		request = request.SetHeader("Accept", acceptMetadata)
	}
	return decode(request.Do(ctx))
}
