// Package mergetest runs an applier against a store that changes nothing it is given.
package mergetest

import (
	"testing"

	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/manifest"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver"
	"github.com/vestige-k8s/vestige/internal/sim/applier"
)

// Store holds one object, with no defaults or validation.
type Store struct {
	Object object.Object
	// Writes lists the verbs of all requests but reads.
	Writes []apiserver.Verb
}

// Do implements applier.API.
func (s *Store) Do(r apiserver.Request) (object.Object, error) {
	if r.Verb != apiserver.Get {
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
