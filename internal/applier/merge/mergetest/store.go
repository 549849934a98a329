// Package mergetest runs an applier against a store that changes nothing it is given.
package mergetest

import (
	"testing"

	"github.com/vestige-k8s/vestige/internal/applier"
	"github.com/vestige-k8s/vestige/internal/history"
	"github.com/vestige-k8s/vestige/internal/manifest"
	"github.com/vestige-k8s/vestige/internal/object"
	"github.com/vestige-k8s/vestige/internal/server"
)

// Store holds one object, with no defaults or validation.
type Store struct {
	Object object.Object
	// Writes lists the verbs of all requests but reads.
	Writes []server.Verb
}

// Do implements applier.API.
func (s *Store) Do(r server.Request) (object.Object, error) {
	if r.Verb != server.Get {
		s.Object, s.Writes = r.Body, append(s.Writes, r.Verb)
	}
	return s.Object, nil
}

// Step is an upgrade that meets the manifests.
func Step(manifests ...object.Object) applier.Step {
	step := applier.Step{ID: manifests[0].ID()}
	for _, m := range manifests {
		step.Manifests = append(step.Manifests, history.Manifest{Doc: manifest.Doc{Object: m}})
	}
	return step
}

// Apply makes one pass, and returns the store.
func (s *Store) Apply(t testing.TB, tool applier.Applier, manifests ...object.Object) *Store {
	t.Helper()
	if _, err := tool.Apply(s, Step(manifests...)); err != nil {
		t.Fatal(err)
	}
	return s
}
