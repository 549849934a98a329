// Package replace models `kubectl replace`, with `kubectl create` for an object that does not exist.
package replace

import (
	"cmp"

	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver"
	"github.com/vestige-k8s/vestige/internal/sim/applier"
	"github.com/vestige-k8s/vestige/internal/sim/applier/explain"
	"github.com/vestige-k8s/vestige/internal/sim/applier/prune"
)

// Manager is the field manager of a replacement.
const Manager = "kubectl-replace"

// Applier overwrites each object whole.
type Applier struct {
	applier.Simple
	pruning prune.Policy
}

// New returns the applier.
func New(options applier.Options) (applier.Applier, error) {
	return &Applier{pruning: prune.Policy(options.Prune)}, nil
}

// Traits implements applier.Applier.
func (a *Applier) Traits() applier.Traits {
	return applier.Traits{Name: "replace", Manager: Manager, Caveat: a.pruning.Caveat()}
}

// Apply implements applier.Applier.
func (a *Applier) Apply(api applier.API, step applier.Step) (applier.Memory, error) {
	return a.pruning.Apply(api, step, func(manifest object.Object) error {
		r := apiserver.Request{Verb: apiserver.Get, ID: step.ID, APIVersion: manifest.APIVersion(), Manifest: manifest}
		live, err := api.Do(r)
		if err != nil {
			return err
		}
		r.Verb, r.Body, r.Manager = apiserver.Update, manifest, Manager
		if live == nil {
			r.Verb, r.Manager = apiserver.Create, "kubectl-create"
		}
		_, err = api.Do(r)
		return err
	})
}

// Explain implements applier.Applier.
func (a *Applier) Explain(c applier.Case) applier.Explanation {
	return a.pruning.Explain(a, c, func(c applier.Case) string {
		return cmp.Or(explain.Server(c), "The server carries this field over when an object is replaced.")
	})
}
