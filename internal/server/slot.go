package server

import "github.com/vestige-k8s/vestige/internal/object"

// Slot holds one object between requests, which makes a Server an applier's API.
type Slot struct {
	Server *Server
	// Stored is nil while the object does not exist. CRD is as for Server.Do.
	Stored, CRD object.Object
	// Manifest stands in for that of a request which has none.
	Manifest object.Object
}

// Do answers a request. A refused one changes nothing.
func (s *Slot) Do(r Request) (object.Object, error) {
	if r.Manifest == nil {
		r.Manifest = s.Manifest
	}
	result, err := s.Server.Do(s.Stored, s.CRD, r)
	if err != nil {
		return nil, err
	}
	s.Stored = result.Stored
	return result.Reply, nil
}
