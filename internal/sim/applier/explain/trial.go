package explain

import (
	"slices"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/manifest/edit"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/ownership"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver"
	"github.com/vestige-k8s/vestige/internal/sim/applier"
)

// trial tries repairs of one case in memory.
type trial struct {
	applier.Case
	tool   applier.Applier
	step   applier.Step
	server *apiserver.Server
}

func newTrial(tool applier.Applier, step applier.Step, c applier.Case) *trial {
	step.ID, step.CRD = c.Finding.ID, c.CRD
	return &trial{c, tool, step, &apiserver.Server{TrackOwnership: tool.Traits().ServerSide || ownership.Tracked(c.Upgraded)}}
}

// apply returns what the tool makes of a stored object, or of none, given the manifest; nil if it fails.
func (t *trial) apply(stored, manifest object.Object) object.Object {
	step := t.step
	step.Manifests = slices.Clone(t.Manifests)
	step.Manifests[len(step.Manifests)-1].Object = manifest
	if stored == nil {
		step.Record, step.Verb = t.tool.Begin(applier.Record{}, applier.Attempt{Verb: applier.Install})
		step.Memory = applier.Memory{}
	}
	slot := &apiserver.Slot{Server: t.server, Stored: stored, CRD: t.CRD}
	if _, err := t.tool.Apply(slot, step); err != nil {
		return nil
	}
	return slot.Stored
}

// send returns the upgraded object after one request; nil if it fails.
func (t *trial) send(r apiserver.Request) object.Object {
	r.ID, r.APIVersion, r.Manager = t.Finding.ID, t.Fresh.APIVersion(), "kubectl-patch"
	result, _ := t.server.Do(t.Upgraded, t.CRD, r)
	return result.Stored
}

// repaired reports whether applying the manifest to the object passes and leaves the field as a fresh install has it.
func (t *trial) repaired(stored, manifest object.Object) bool {
	if stored == nil {
		return false
	}
	upgraded, fresh := t.apply(stored, manifest), t.apply(nil, manifest)
	if upgraded == nil || fresh == nil || t.Refusal != nil {
		return upgraded != nil && fresh != nil
	}
	left, _ := apiserver.WithoutAllocated(upgraded, fresh).At(t.Finding.Path)
	right, _ := fresh.At(t.Finding.Path)
	return object.Equal(object.Prune(left), object.Prune(right))
}

// repairedBy also requires that the edit leaves a fresh install as it is.
func (t *trial) repairedBy(e finding.Edit) bool {
	manifest := history.Last(t.Manifests).Object
	if object.IsItem(e.Path.Last()) && e.Value == nil {
		return false
	}
	edited := edit.With(manifest, e.Path, e.Value)
	if !t.repaired(t.Upgraded, edited) {
		return false
	}
	// Naming the default ServiceAccount changes the text and not the meaning.
	return namesServiceAccount(e.Path) || len(object.Diff(t.apply(nil, manifest).Content(), t.apply(nil, edited).Content(), nil)) == 0
}

func (t *trial) repairedByReplacing() bool {
	return t.repaired(t.send(apiserver.Request{Verb: apiserver.Update, Body: history.Last(t.Manifests).Object}), history.Last(t.Manifests).Object)
}
