// Package replay takes a scenario's operations through their appliers, for every birth
// and route, and compares each resulting cluster with a fresh install.
//
// Objects are walked one at a time, each with the few others that it depends
// on (see objectGroup). Births and routes that reach the same state merge, and every
// step is remembered, so the cost follows the number of distinct states.
package replay

import (
	"context"
	"slices"
	"sync"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity"
	"github.com/vestige-k8s/vestige/internal/check/podsecurity/ocp"
	"github.com/vestige-k8s/vestige/internal/check/rule"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/schema"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver"
	"github.com/vestige-k8s/vestige/internal/sim/scenario"
)

// Engine replays one scenario. Its methods share what they compute, and must not run concurrently.
type Engine struct {
	scenario *scenario.Scenario
	server   apiserver.Responder
	scopes   schema.Scopes
	decoder  object.Decoder
	hopRules []rule.Rule
	// fresh is what each operation applies to an empty cluster.
	fresh map[*scenario.Operation]*content
	// reserving holds the manifests of the Services that name a node port or an address, one for each distinct spec.
	reserving map[object.ID][]object.Object
	// reusesValues is set if some operation keeps the defaults of an earlier one.
	reusesValues bool

	// mu guards what rendering can add to in the middle of a walk. Each new object or lookup counts as a revision.
	mu       sync.Mutex
	contents map[contentKey]*content
	caches   map[object.ID]*stateCache
	lookups  map[object.ID]bool
	revision int
	methods  []*scenario.Operation
	placed   map[placeKey]object.Object
}

// Open prepares the replay of a history.
func Open(ctx context.Context, h *history.History, options scenario.Options) (*Engine, error) {
	s, err := scenario.New(ctx, h, options)
	if err != nil {
		return nil, err
	}
	return New(s)
}

// New prepares the replay of a scenario.
func New(s *scenario.Scenario) (*Engine, error) {
	e := &Engine{
		scenario: s, hopRules: rule.InScope(rule.LastHop, rule.EveryHop), fresh: map[*scenario.Operation]*content{}, reserving: map[object.ID][]object.Object{},
		contents: map[contentKey]*content{}, caches: map[object.ID]*stateCache{}, lookups: map[object.ID]bool{},
		placed: map[placeKey]object.Object{},
	}
	renderings, serverSide := make([]*history.Rendering, len(s.Operations)), false
	for i, op := range s.Operations {
		rendering, err := op.Render(s.Env(op))
		if err != nil {
			return nil, op.Locate(err)
		}
		for _, m := range rendering.Manifests {
			e.scopes.Learn(m.Object)
		}
		renderings[i] = rendering
		serverSide, e.reusesValues = serverSide || op.Tool.Traits().ServerSide, e.reusesValues || op.ReuseValues
	}
	e.server = &apiserver.Server{TrackOwnership: serverSide}
	for i, op := range s.Operations {
		e.fresh[op] = e.contentOf(op, renderings[i])
		for id, manifests := range e.Shipped(op) {
			e.noteReservations(id, history.Last(manifests).Object)
		}
	}
	return e, nil
}

func (e *Engine) noteReservations(id object.ID, o object.Object) {
	if id.Is("", "Service") && apiserver.Reserves(o) && !slices.ContainsFunc(e.reserving[id], func(known object.Object) bool { return object.Equal(known["spec"], o["spec"]) }) {
		e.reserving[id] = append(e.reserving[id], o)
	}
}

// Scenario returns what is being replayed.
func (e *Engine) Scenario() *scenario.Scenario { return e.scenario }

// Shipped returns the manifests that an operation applies to an empty cluster, with
// their namespaces filled in. The map must not be changed.
func (e *Engine) Shipped(op *scenario.Operation) map[object.ID][]history.Manifest {
	return e.fresh[op].manifests
}

func (e *Engine) releaseID() object.ID {
	return history.ReleaseID(e.scenario.Namespace, e.scenario.Name)
}

// isOpenShift reports whether the SCC rules apply.
func (e *Engine) isOpenShift() bool {
	return e.scenario.OpenShift != 0 || slices.ContainsFunc(e.objectIDs(), podsecurity.IsSCC) ||
		slices.ContainsFunc(e.scenario.Operations, func(op *scenario.Operation) bool { return op.Format == history.Payload || op.Tool.Traits().OpenShift })
}

// PodAdmission describes how a cluster admits pods after an operation.
func (e *Engine) PodAdmission(op *scenario.Operation) podsecurity.Options {
	options := podsecurity.Options{Release: e.scenario.OpenShift, ImageUsers: e.scenario.ImageUsers, NoSCC: !e.isOpenShift(), Decoder: &e.decoder}
	if options.Release == 0 && (op.Format == history.Payload || op.Tool.Traits().Platform) {
		// A history that is not numbered like OpenShift 4 gets the default release.
		if v, _ := history.ParseVersion(op.RulesOf()); v.Number(0) == 4 && len(v.Numbers) > 1 {
			options.Release = ocp.Release(min(max(v.Number(1), uint64(ocp.Oldest)), uint64(ocp.Newest)))
		}
	}
	return options
}
