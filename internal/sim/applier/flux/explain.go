package flux

import (
	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver"
	"github.com/vestige-k8s/vestige/internal/sim/applier"
	"github.com/vestige-k8s/vestige/internal/sim/applier/explain"
)

// Explain implements applier.Applier.
func (k Kustomization) Explain(c applier.Case) applier.Explanation {
	manifest := history.Last(c.Manifests).Object
	switch {
	case c.Finding.Type == finding.DataLoss:
		return explainDataLoss(c)
	case c.Finding.Type == finding.Orphan:
		return k.explainOrphan(c, manifest)
	case c.Finding.Type == finding.MissingObject:
		return applier.Explained("The object went with a Namespace or CRD that Flux pruned.", "Keep shipping the Namespace or CRD that the object needs.")
	case c.Refusal != nil && c.Refusal.Reason == apiserver.Immutable:
		return explainImmutable(c)
	case c.Refusal != nil && c.Refusal.Reason == neverReady:
		return applier.Explained("Flux does not create an object that is marked not to be reconciled, yet waits for one of this kind before it applies the rest.",
			"Mark it "+ifNotPresent.String()+" instead, or leave it out of the release.")
	case c.Refusal != nil:
	case isExcluded(manifest, c.Upgraded):
		return applier.Explained("Flux does not write an object that is marked "+disabled.String()+" or "+ignored.String()+", even once its manifest is not.",
			"Take the mark off the live object on each cluster.")
	case ifNotPresent.on(manifest):
		e := applier.Explained("Flux creates an object that is marked "+ifNotPresent.String()+", and never changes it.",
			"If existing clusters need the change, take the mark out of the manifest, or give the object a new name.")
		e.ByDesign = true
		return e
	case c.Finding.Path.HasPrefix("metadata") && !c.Finding.Path.HasPrefix("metadata", "labels") && !c.Finding.Path.HasPrefix("metadata", "annotations"):
		return applier.Explained("Of an object's metadata Flux compares only labels and annotations, so it sends no other change that comes alone.",
			"Change a label or an annotation in the same release.")
	}
	return applier.Explanation{Why: explain.ServerSide(c, manager), Fix: explain.Repair(k, applier.Step{}, c)}
}

func explainImmutable(c applier.Case) applier.Explanation {
	const why = "Flux changes an object in place, and the API server does not let this field change. That holds back the whole Kustomization."
	if !c.Finding.Is("batch", "Job") {
		return applier.Explanation{Why: why, Fix: explain.Recreate(c,
			"Keep the old value; or give the object a new name; or have Flux delete and create it, with the annotation "+forced.String()+".")}
	}
	fix := explain.Recreate(c, "Give the Job the annotation "+forced.String()+", so that Flux runs a new one whenever it changes. Hook annotations mean nothing to Flux.")
	fix.Edit = &finding.Edit{Op: finding.SetField, Path: object.Path{"metadata", "annotations", forced.key}, Value: forced.value}
	return applier.Explanation{Why: why, Fix: fix}
}

func explainDataLoss(c applier.Case) applier.Explanation {
	if c.Finding.Cause.DroppedIn == "" {
		return applier.Explained("Where the API server refuses a change, Flux under force deletes the object and creates it again, and everything in it goes too.",
			"Keep the old value. Use "+forced.String()+", or the Kustomization's spec.force, only for objects that hold no data.")
	}
	why := "Flux prunes an object that a release drops, and everything in it goes too."
	if c.Upgraded.Annotation("helm.sh/resource-policy") != "" || c.Upgraded.Annotation("argocd.argoproj.io/sync-options") != "" {
		why += " A mark for Helm or Argo CD does not stop that."
	}
	e := applier.Explained(why, "Keep shipping it; or first ship a release that adds the annotation "+unpruned.String()+
		" to it, and make users pass through that release. Before upgrading a cluster, annotate it there.")
	e.Fix.Edit = &finding.Edit{Op: finding.ShipAgain, Path: object.Path{"metadata", "annotations", unpruned.key}, Value: unpruned.value}
	e.Fix.Command = finding.Kubectl("annotate", c.Finding.ID, "--overwrite", unpruned.key+"="+unpruned.value)
	return e
}

func (k Kustomization) explainOrphan(c applier.Case, manifest object.Object) applier.Explanation {
	var e applier.Explanation
	switch live := c.Upgraded; {
	case unpruned.on(live) || isExcluded(live, manifest):
		e = applier.Explained("Flux leaves an object that is marked not to be pruned or reconciled.", "If it is no longer needed, delete it on each cluster.")
		e.ByDesign = true
	case !isOwned(live):
		e = applier.Explained("Flux prunes only what it has applied itself, and another tool left this object.",
			"Ship the object in the first release that Flux applies, and drop it in a later one; or delete it on each cluster.")
	case !k.prunes:
		e = applier.Explained("Without spec.prune, Flux forgets an object that a release drops.",
			"Delete it on each cluster. If the Kustomization prunes, replay with --prune.")
	default:
		e = applier.Explained("Flux prunes only what its inventory lists, and an apply that fails adds nothing to that.",
			"Ship the object in one more release, so that it enters the inventory; or delete it on each cluster.")
	}
	if !c.Finding.HoldsData() {
		e.Fix.Command = finding.Kubectl("delete", c.Finding.ID)
	}
	return e
}
