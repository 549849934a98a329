package apiserver

import (
	"fmt"
	"sync"

	"k8s.io/apimachinery/pkg/types"

	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver/builtin"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver/convert"
)

// Server is safe for concurrent use. It stores nothing: the caller keeps each object's state.
type Server struct {
	// TrackOwnership keeps managedFields, which only server-side apply needs.
	TrackOwnership bool

	crdSchemas builtin.Schemas
	// customSchemas holds a *customSchema for the object.Ref of each CRD schema in use.
	customSchemas sync.Map
}

// Result is the outcome of a request.
type Result struct {
	// Stored is the state to keep: no times, UIDs or allocated values. Nil once deleted.
	// It is in the API version of the last write.
	Stored object.Object
	// Reply is what the client gets, in the request's API version. Nil if there is no object.
	Reply object.Object
}

// Do answers a request, given the stored object (nil if none) and, for a custom
// resource, its stored CRD (nil if unknown). Neither argument is changed.
func (s *Server) Do(stored, crd object.Object, r Request) (Result, error) {
	if r.Verb == Delete || r.Verb == Get && stored == nil {
		return Result{}, nil
	}
	e := s.endpoint(stored, crd, r)
	if r.Verb == Get {
		return Result{stored, e.read(stored)}, nil
	}
	if err := e.served(); err != nil {
		return Result{}, err
	}
	live := e.read(stored)
	next, err := e.write(live, r)
	if err != nil {
		return Result{}, err
	}
	next = prepare(r.ID, live, next, r.Body)
	if object.Equal(next, stored) {
		return Result{stored, stored}, nil
	}
	if refusal := e.refusal(live, next, r); refusal != nil {
		return Result{}, refusal
	}
	return Result{next, next}, nil
}

// write returns what the request asks to store, decoded and with its owners recorded.
func (e *endpoint) write(live object.Object, r Request) (object.Object, error) {
	body := r.Body
	switch {
	case r.Verb == Patch && r.PatchType == types.ApplyPatchType:
		return e.apply(live, r)
	case r.Verb == Create && live != nil:
		return nil, fmt.Errorf("%s already exists", r.ID)
	case r.Verb != Create && r.Verb != Update && r.Verb != Patch:
		return nil, fmt.Errorf("%s: unsupported verb %q", r.ID, r.Verb)
	case r.Verb != Create && live == nil:
		return nil, fmt.Errorf("%s not found", r.ID)
	case r.Verb == Patch:
		var err error
		if body, err = e.patch(live, r); err != nil {
			return nil, err
		}
	}
	next, err := e.decode(body)
	if err != nil {
		return nil, err
	}
	if !e.server.TrackOwnership {
		return next.Without("metadata", "managedFields"), nil
	}
	return e.recordUpdate(live, next, body, r.Manager)
}

// read returns the stored object as a client of this version sees it.
func (e *endpoint) read(stored object.Object) object.Object {
	if stored == nil {
		return nil
	}
	if e.kind == nil && e.crd != nil {
		// Storage is decoded by the CRD of the day, so its defaults show in old objects.
		stored = e.server.customSchema(e.crd, stored.GVK().Version).coerce(stored)
		if stored.APIVersion() != e.apiVersion {
			stored = e.custom().prune(stored)
		}
	}
	return convert.To(stored, e.apiVersion)
}
