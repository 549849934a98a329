package apiserver

import (
	"cmp"
	"fmt"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver/builtin"
)

// endpoint serves one object in one API version.
type endpoint struct {
	server     *Server
	id         object.ID
	apiVersion string
	gvk        schema.GroupVersionKind
	// kind is nil for a custom resource, whose crd may be nil too.
	kind *builtin.Kind
	crd  object.Object
}

func (s *Server) endpoint(stored, crd object.Object, r Request) *endpoint {
	apiVersion := cmp.Or(r.APIVersion, r.Body.APIVersion(), stored.APIVersion())
	gvk := schema.FromAPIVersionAndKind(apiVersion, r.ID.Kind)
	return &endpoint{server: s, id: r.ID, apiVersion: apiVersion, gvk: gvk, kind: builtin.Lookup(gvk), crd: crd}
}

func (e *endpoint) custom() *customSchema { return e.server.customSchema(e.crd, e.gvk.Version) }

// withShippedCRD returns the endpoint as it is on a fresh install of the release that ships the CRD, if one does.
func (e *endpoint) withShippedCRD(crd object.Object) *endpoint {
	fresh := *e
	if kind := builtin.Lookup(crd.GVK()); kind != nil {
		// A CRD that does not decode is reported when its own turn comes.
		fresh.crd, _ = kind.Stored(crd, &e.server.crdSchemas)
	}
	return &fresh
}

// served refuses, in kubectl's words, a version that the cluster's CRD lacks.
func (e *endpoint) served() error {
	if e.kind != nil || Serves(e.crd, e.gvk.Version) {
		return nil
	}
	return &Refusal{
		Reason:  NoSuchKind,
		Message: fmt.Sprintf("no matches for kind %q in version %q", e.gvk.Kind, e.apiVersion),
	}
}

// decode returns a request's body with its defaults, and without what clients cannot set.
func (e *endpoint) decode(body object.Object) (object.Object, error) {
	body = e.writable(body)
	var err error
	if e.kind != nil {
		body, err = e.kind.Stored(body, &e.server.crdSchemas)
	} else if body, err = builtin.StoredMetadata(body); err == nil {
		body = e.custom().coerce(body)
	}
	if err != nil {
		return nil, err
	}
	return body.Without("status"), nil
}

// writable drops what only the server sets, and names the object as the request's URL does.
func (e *endpoint) writable(body object.Object) object.Object {
	body = body.Without("status")
	for _, field := range [...]string{
		"uid", "resourceVersion", "generation", "selfLink", "creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds",
	} {
		body = body.Without("metadata", field)
	}
	if body.APIVersion() != e.apiVersion || body.Kind() != e.id.Kind {
		body = body.With(e.apiVersion, "apiVersion").With(e.id.Kind, "kind")
	}
	switch {
	case e.id.Namespace == "":
		return body.Without("metadata", "namespace")
	case body.Namespace() != e.id.Namespace:
		return body.With(e.id.Namespace, "metadata", "namespace")
	}
	return body
}
