package apiserver

import "github.com/vestige-k8s/vestige/internal/core/object"

// Responder is a Server, or what stands in for one.
type Responder interface {
	Do(stored, crd object.Object, r Request) (Result, error)
}

// Slot holds one object between requests, which makes a Server an applier's API.
type Slot struct {
	Server Responder
	// Stored is nil while the object does not exist. CRD is as for Server.Do.
	Stored, CRD object.Object
	// Manifest and ShippedCRD stand in for those of a request which has none.
	Manifest, ShippedCRD object.Object
}

// Do answers a request. A refused one changes nothing.
func (s *Slot) Do(r Request) (object.Object, error) {
	if r.Manifest == nil {
		r.Manifest = s.Manifest
	}
	if r.ShippedCRD == nil {
		r.ShippedCRD = s.ShippedCRD
	}
	result, err := s.Server.Do(s.Stored, s.CRD, r)
	if err != nil {
		return nil, err
	}
	if !r.DryRun {
		s.Stored = result.Stored
	}
	return result.Reply, nil
}
