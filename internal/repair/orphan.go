package repair

import (
	"slices"

	"github.com/vestige-k8s/vestige/internal/finding"
	"github.com/vestige-k8s/vestige/internal/object"
	"github.com/vestige-k8s/vestige/internal/repair/guard"
)

func (p *planner) considerOrphan(f *finding.Finding, named bool) string {
	live := p.Snapshot.Objects[f.ID]
	switch {
	case f.HoldsData():
		return "a CRD, Namespace, claim or volume is never deleted"
	case p.takesDataAlong(f.ID):
		return "deleting it would delete a claim or other data too"
	case !p.request.DeleteOrphans:
		return "orphans are deleted only with --delete-orphans"
	case named:
	case f.Uncertain:
		return "an operator may have adopted it; to delete it, name its ID"
	case live.Annotation("helm.sh/resource-policy") == "keep":
		return "it is marked to be kept; to delete it, name its ID"
	case len(live.List("metadata", "ownerReferences")) > 0:
		return "another object owns it; to delete it, name its ID"
	}
	p.deletions = append(p.deletions, p.change(guard.Delete, f.ID, "release "+p.Current+" does not ship it"))
	return ""
}

// takesDataAlong follows the garbage collector from an object to all that it would delete with it.
func (p *planner) takesDataAlong(id object.ID) bool {
	if p.dependents == nil {
		p.dependents = map[string][]object.Object{}
		for _, o := range p.Snapshot.Objects {
			for _, owner := range o.Items("metadata", "ownerReferences") {
				p.dependents[owner.Text("uid")] = append(p.dependents[owner.Text("uid")], o)
			}
		}
	}
	doomed, seen := []object.Object{p.Snapshot.Objects[id]}, map[string]bool{}
	for i := 0; i < len(doomed); i++ {
		if uid := doomed[i].Text("metadata", "uid"); !seen[uid] {
			seen[uid], doomed = true, append(doomed, p.dependents[uid]...)
		}
	}
	return slices.ContainsFunc(doomed, object.Object.HoldsData)
}
