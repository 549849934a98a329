package replay

import (
	"slices"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/schema"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver"
	"github.com/vestige-k8s/vestige/internal/sim/scenario"
)

// maxSuspects bounds the changes that are tried as the cause of a default.
const maxSuspects = 20

// exposingLine finds the line in release changedAt whose change made the server
// default a field otherwise: the nearest change whose reversal brings the old default back.
func (s *subject) exposingLine(changedAt int, path object.Path) *finding.Source {
	at := s.plan.Operations[changedAt]
	before, after := s.manifests(s.plan.Operations[changedAt-1]), s.manifests(at)
	if line := s.schemaDefault(at, path); line != nil {
		return line
	}
	culprit := path
	if len(before) > 0 && len(after) > 0 {
		changed := after[len(after)-1].Object
		oldValue, _ := s.installed[changedAt-1].At(path)
		suspects := object.Diff(before[len(before)-1].Object, changed, s.shape)
		slices.SortStableFunc(suspects, func(a, b object.Difference) int { return sharedPrefix(b.Path, path) - sharedPrefix(a.Path, path) })
		for _, suspect := range suspects[:min(len(suspects), maxSuspects)] {
			reverted := changed.WithAt(suspect.Path, suspect.Left)
			created, err := s.engine.server.Do(nil, nil, apiserver.Request{Verb: apiserver.Create, ID: s.id, APIVersion: reverted.APIVersion(), Body: reverted})
			if v, _ := created.Stored.At(path); err == nil && object.Equal(v, oldValue) {
				culprit = suspect.Path
				break
			}
		}
	}
	line, _ := s.locate(at, culprit)
	return line
}

// schemaDefault finds a custom resource's field in its CRD's manifest.
func (s *subject) schemaDefault(at *scenario.Operation, path object.Path) *finding.Source {
	crdID, _ := s.engine.scopes.CRD(s.id)
	crds, resources := s.engine.Shipped(at)[crdID], s.manifests(at)
	if len(crds) == 0 || len(resources) == 0 {
		return nil
	}
	crd := crds[len(crds)-1]
	_, inSchema := schema.VersionSchema(crd.Object, resources[0].Object.GVK().Version)
	for _, segment := range path {
		if object.IsItem(segment) {
			inSchema = inSchema.Child("items")
		} else {
			inSchema = inSchema.Child("properties", segment)
		}
	}
	if !crd.Object.Has(inSchema) {
		return nil
	}
	position, _ := crd.Locate(inSchema.Child("default"))
	return &finding.Source{Release: at.Name, Position: position}
}

func sharedPrefix(a, b object.Path) int {
	n := 0
	for n < len(a) && n < len(b) && a[n] == b[n] {
		n++
	}
	return n
}
