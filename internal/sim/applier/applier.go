// Package applier defines what every tool that applies manifests has in common.
// Each sub-package models one tool as the requests that it sends.
package applier

import (
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver"
)

// API takes an applier's requests: the server in memory, or a real one. A Get of
// an object that does not exist returns nil and no error; so does a Delete.
type API interface {
	Do(apiserver.Request) (object.Object, error)
}

// Applier is one tool, as it behaves at one release. It is safe for concurrent use.
type Applier interface {
	Traits() Traits
	// Begin starts an operation. It returns the tool's record once that is over, and the verb that the tool takes it for.
	Begin(Record, Attempt) (Record, Verb)
	// Phase says when in an operation the tool writes a manifest.
	Phase(history.Manifest, Verb) Phase
	// Apply makes one pass over one object, and returns what to remember of it.
	// A refused upgrade is a *apiserver.Refusal.
	Apply(API, Step) (Memory, error)
	// Explain says why this tool leaves a difference, and what repairs it.
	Explain(Case) Explanation
}

// EarlyPruner is a tool that may delete what a release drops before it writes the rest.
type EarlyPruner interface {
	// PrunesBefore reports whether a live object, if it is pruned, is gone when the other is written.
	PrunesBefore(dropped, written object.Object) bool
}

// Simple gives Begin and Phase to a tool that keeps no record of a release and knows no hooks.
type Simple struct{}

// Begin implements Applier.
func (Simple) Begin(record Record, attempt Attempt) (Record, Verb) {
	record.Synced, record.Idle = nil, false
	return record, attempt.Verb
}

// Phase implements Applier.
func (Simple) Phase(history.Manifest, Verb) Phase { return Main }

// Traits are what is true of a tool in every operation.
type Traits struct {
	// Name is as in --applier.
	Name string
	// Manager is the field manager that it writes as; "" if each operator has its own.
	Manager string
	// Reconciles means the tool applies again and again, so every release gets two passes.
	Reconciles bool
	// ServerSide means the tool may use server-side apply, which needs field ownership.
	ServerSide bool
	// RendersOnCluster means that a template can tell an upgrade from an install, and that lookup finds
	// live objects. Other tools apply what a fresh install renders.
	RendersOnCluster bool
	// OpenShift means that the tool runs only there, so pods meet SCC admission.
	OpenShift bool
	// Platform means that it upgrades OpenShift itself, whose releases are never skipped.
	Platform bool
	// ForwardOnly means that it retries a hop until that succeeds, and never goes back.
	ForwardOnly bool
	// Caveat, if set, says in the report how far the model holds.
	Caveat string
}

// Verb is what an operation does to a release.
type Verb int

// The verbs. The first operation on a cluster is an Install, whatever it says.
const (
	Upgrade Verb = iota
	Install
	Rollback
)

func (v Verb) String() string { return [...]string{"upgrade", "install", "rollback"}[v] }

// Attempt is an operation's verb and outcome.
type Attempt struct {
	Verb Verb
	// Failed means that it stopped after its writes: it deleted nothing, and ran no later hooks.
	Failed bool
}

// Phase is when an operation writes a manifest.
type Phase int

// The phases.
const (
	Main Phase = iota
	BeforeMain
	AfterMain
	Never
)

// Record is what a tool keeps about the release as a whole. Routes merge only where it is equal.
type Record struct {
	// Keeper names the tool that has a record of the release; "" if none has.
	Keeper string
	// ServerSide is the method that the release is applied by.
	ServerSide bool
	// Deployed means that some operation has completed.
	Deployed bool
	// Switched means that this operation changes the method to server-side.
	Switched bool
	// Failed means that the newest revision has, where the tool's next step depends on that.
	Failed bool
	// ChartName is the installed chart's, and Target its Flux.Target, where the tool watches them. Reinstalls means that this operation uninstalls first.
	ChartName, Target string
	Reinstalls        bool
	// Synced is what a tool that acts only on a difference last brought the cluster to; nil if another has written since.
	// Idle means that it sees no difference, and sends nothing in this operation.
	Synced *history.Rendering
	Idle   bool
}

// Step is one object meeting one operation.
type Step struct {
	ID object.ID
	// Manifests name the object, in order, with namespaces filled in. There are none if
	// the release does not ship it; the applier is still asked, as it may prune.
	Manifests []history.Manifest
	Memory    Memory
	// Attempt and Record are as Begin returned them.
	Attempt
	Record Record
	// CRD is a custom resource's definition as the cluster holds it; nil if unknown.
	CRD object.Object
}

// Memory is what tools remember of an object outside the object itself. An
// applier passes on the parts that are not its own.
type Memory struct {
	// Deployed is the object in the stored manifest that the next upgrade starts from.
	// Newest is that of the newest revision, which differs after a failure.
	Deployed, Newest object.Object
	// Prunable means that a pruner's inventory, or an owner, lists the object.
	Prunable bool
}

// Equal reports whether two memories lead to the same behaviour.
func (m Memory) Equal(other Memory) bool {
	return m.Prunable == other.Prunable && object.Equal(m.Deployed, other.Deployed) && object.Equal(m.Newest, other.Newest)
}
