package server

import (
	"fmt"

	"github.com/vestige-k8s/vestige/internal/object"
)

// Server is safe for concurrent use. It stores nothing: the caller keeps each object's state.
type Server struct {
	// TrackOwnership keeps managedFields, which only server-side apply needs.
	TrackOwnership bool
}

// Result is the outcome of a request.
type Result struct {
	// Stored is the state to keep: no times, UIDs or allocated values. Nil once deleted.
	Stored object.Object
	// Reply is what the client gets, in the request's API version. Nil if there is no object.
	Reply object.Object
}

// Do answers a request, given the stored object (nil if none) and, for a custom
// resource, its stored CRD (nil if unknown). Neither argument is changed.
func (s *Server) Do(stored, _ object.Object, r Request) (Result, error) {
	switch r.Verb {
	case Get:
		if stored == nil {
			return Result{}, nil
		}
		return Result{stored, stored.With(r.APIVersion, "apiVersion")}, nil
	case Create, Update:
		body := r.Body.Without("status")
		return Result{body, body}, nil
	case Delete:
		return Result{}, nil
	}
	return Result{}, fmt.Errorf("%s: unsupported verb %q", r.ID, r.Verb)
}
