// Package applier defines what every tool that applies manifests has in common.
// Each sub-package models one tool as the requests that it sends.
package applier

import (
	"github.com/vestige-k8s/vestige/internal/finding"
	"github.com/vestige-k8s/vestige/internal/history"
	"github.com/vestige-k8s/vestige/internal/object"
	"github.com/vestige-k8s/vestige/internal/server"
)

// API takes an applier's requests: the server in memory, or a real one. A Get of
// an object that does not exist returns nil and no error; so does a Delete.
type API interface {
	Do(server.Request) (object.Object, error)
}

// Applier is one tool, as it behaves at one release. It is safe for concurrent use.
type Applier interface {
	Traits() Traits
	// Apply makes one pass over one object, and returns what to remember of it.
	// A refused upgrade is a *server.Refusal.
	Apply(API, Step) (Memory, error)
	// Explain says why this tool leaves a difference, and what repairs it.
	Explain(Case) Explanation
}

// Traits are what replay needs to know of a tool.
type Traits struct {
	// Name is as in --applier.
	Name string
	// Reconciles means the tool applies again and again, so every release gets two passes.
	Reconciles bool
	// ServerSide means the tool may use server-side apply, which needs field ownership.
	ServerSide bool
	// KeepsRelease means the tool tells an install from an upgrade by a record of its own, as Helm does.
	KeepsRelease bool
	// Caveat, if set, says in the report which parts of the model are unverified.
	Caveat string
}

// Step is one object meeting one release.
type Step struct {
	ID object.ID
	// Manifests name the object, in order, with namespaces filled in. There are none if
	// the release does not ship it; the applier is still asked, as it may prune.
	Manifests []history.Manifest
	Memory    Memory
	// Install is set at a cluster's birth, and when a tool that KeepsRelease first runs.
	Install bool
	// Installer names the tool that created the release record; "" if there is none.
	Installer string
	// CRD is a custom resource's definition as the cluster holds it; nil if unknown.
	CRD object.Object
}

// Memory is what tools remember of an object outside the object itself. An
// applier passes on the parts that are not its own.
type Memory struct {
	// HelmManifest is the object in Helm's stored manifest.
	HelmManifest object.Object
	// Prunable means that a pruner's inventory, or an owner, lists the object.
	Prunable bool
}

// Equal reports whether two memories lead to the same behaviour.
func (m Memory) Equal(other Memory) bool {
	return m.Prunable == other.Prunable && object.Equal(m.HelmManifest, other.HelmManifest)
}

// Case is a finding, with what its explanation may need.
type Case struct {
	// Finding has its type, identity, path, values, LastSet and DroppedIn.
	Finding *finding.Finding
	// Upgraded and Fresh are the two stored objects; either may be nil. For a
	// refused hop, Upgraded is the object before it.
	Upgraded, Fresh object.Object
	// Manifests are the object's last: the target's, else the last release's that shipped it.
	Manifests []history.Manifest
	// Earlier are its manifests in the LastSet release, or else at birth.
	Earlier []history.Manifest
	// EarlierApplier names the tool that applied Earlier.
	EarlierApplier string
	// CRD is a custom resource's definition in the target; nil if unknown.
	CRD object.Object
	// Defaulted means that no manifest ever held the value: the server filled it in.
	Defaulted bool
	Refusal   *server.Refusal
}

// Explanation is a tool's account of a finding.
type Explanation struct {
	// Why is one sentence that does not name the object or its releases, so that findings can be grouped by it.
	Why string
	// ByDesign marks what is kept on purpose: create-only objects, the keep policy.
	ByDesign bool
	// Uncertain marks a refusal that most clusters will not meet, as something unseen removes the object first.
	Uncertain bool
	Fix       finding.Fix
}

// Explained returns an explanation whose fix is only words.
func Explained(why, fix string) Explanation {
	return Explanation{Why: why, Fix: finding.Fix{Summary: fix}}
}

// Options configure a tool for one release.
type Options struct {
	// Release is the name of the release being applied.
	Release string
	// Manager is the text after the colon in "ssa:MANAGER".
	Manager string
	// Namespace and ReleaseName are Helm's.
	Namespace, ReleaseName string
	// Prune deletes what a release drops, as Flux and Argo CD do.
	Prune bool
	// CVOVersion pins the cluster-version operator's rules.
	CVOVersion string
	// KubeMinor is the cluster's minor version at this release; 0 if not given.
	KubeMinor int
}
