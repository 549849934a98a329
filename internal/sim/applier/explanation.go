package applier

import (
	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver"
)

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
	// Unselected, for an orphan, is a delete manifest for it that does not apply to the cluster.
	Unselected *history.Unselected
	// EarlierApplier names the tool that applied Earlier.
	EarlierApplier string
	// CRD is a custom resource's definition in the target; nil if unknown.
	CRD object.Object
	// BirthCRD is that definition at the cluster's birth, if the target has it in a chart's crds/.
	BirthCRD object.Object
	// Defaulted means that no manifest ever held the value: the server filled it in.
	Defaulted bool
	Refusal   *apiserver.Refusal
	// AfterFailure means that the route has an operation that failed, and Renamed that the finding's hop changes the chart's name.
	AfterFailure, Renamed bool
}

// Explanation says why a tool causes a finding, and what repairs it.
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
