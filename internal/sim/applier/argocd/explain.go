package argocd

import (
	"cmp"
	"slices"
	"strings"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver"
	"github.com/vestige-k8s/vestige/internal/sim/applier"
	"github.com/vestige-k8s/vestige/internal/sim/applier/explain"
)

// Explain implements applier.Applier.
func (a *Applier) Explain(c applier.Case) applier.Explanation {
	m := history.Last(c.Manifests)
	switch h := hookOf(m.Object); {
	case isExcluded(c.Finding.ID):
		return applier.Explained("Argo CD's stock configuration excludes this kind, so the object stays as another tool left it.",
			"Take the kind out of resource.exclusions in argocd-cm, or change the object on each cluster.")
	case c.Finding.Type == finding.DataLoss:
		return a.explainDataLoss(c, m.Object)
	case c.Finding.Type == finding.Orphan:
		return a.explainOrphan(c)
	case c.Refusal != nil:
		return a.explainRefusal(c, m.Object)
	case h != nil && c.Finding.Type == finding.MissingObject, h != nil && h.deletes(beforeCreation):
		return applier.Explained("Argo CD does not compare hooks with the cluster, so a release that changes nothing else starts no sync.",
			"Change an ordinary object in the same release, such as by a label with the version; or sync by hand.")
	case c.Finding.Type == finding.MissingObject:
		return applier.Explained("The object went with a Namespace or CRD that Argo CD deleted.", "Keep shipping the Namespace or CRD, as an ordinary object.")
	}
	return applier.Explanation{Why: a.whyKept(c, m.Object), Fix: explain.Repair(a, applier.Step{}, c)}
}

func (a *Applier) whyKept(c applier.Case, manifest object.Object) string {
	switch {
	case slices.ContainsFunc(a.ignored(c.Finding.ID), func(p object.Path) bool { return c.Finding.Path.HasPrefix(p...) }):
		return "The Application lists this field under ignoreDifferences, so Argo CD leaves it as it is."
	case a.has(manifest, replace):
		return cmp.Or(explain.Server(c), "The server carries this field over when an object is replaced.")
	case a.isServerSide(manifest):
		return explain.ServerSide(c, manager)
	}
	const listed = "Argo CD removes only what the last-applied annotation lists, and shows no difference for the rest; "
	why := listed + "that no longer held this field when it was dropped."
	if c.EarlierApplier != "" && c.EarlierApplier != Name {
		why = listed + "another tool wrote this field."
	}
	return cmp.Or(explain.Server(c), explain.Collision(c), why)
}

func annotationPath(key string) object.Path { return object.Path{"metadata", "annotations", key} }

// adding returns a comma-separated annotation with one more item.
func adding(o object.Object, annotation, item string) string {
	return strings.Join(append(items(o, annotation), item), ",")
}

func (a *Applier) explainDataLoss(c applier.Case, manifest object.Object) applier.Explanation {
	switch {
	case isHook(manifest):
		why := "Argo CD runs a hook at every sync and deletes its object first, and everything in it goes too."
		if manifest.Annotation(hookAnnotation) == "" {
			why = "Argo CD runs Helm's install and upgrade hooks alike at every sync and deletes their objects first, and everything in them goes too."
		}
		return applier.Explained(why, "Make it an ordinary object: take out the hook annotations, and if it must come first, give it argocd.argoproj.io/sync-wave: \"-1\".")
	case c.Finding.Cause.DroppedIn == "":
		return applier.Explained("With "+force+" Argo CD deletes an object and creates it again, and everything in it goes too.",
			"Keep the old values, and take "+force+" out of "+optionsAnnotation+", on the live object too.")
	}
	why := "Argo CD prunes an object that a release drops, and everything in it goes too."
	if c.Upgraded.Annotation("helm.sh/resource-policy") != "" || c.Upgraded.Annotation("kustomize.toolkit.fluxcd.io/prune") != "" || annotated(c.Upgraded, "Delete=false") {
		why += " Neither Delete=false nor a mark for Helm or Flux stops that."
	}
	e := applier.Explained(why, "Keep shipping it; or first ship a release that adds "+noPrune+" to its annotation "+optionsAnnotation+
		", and make users pass through that release. Before upgrading a cluster, annotate it there.")
	options := adding(manifest, optionsAnnotation, noPrune)
	e.Fix.Edit = &finding.Edit{Op: finding.ShipAgain, Path: annotationPath(optionsAnnotation), Value: options}
	e.Fix.Command = finding.Kubectl("annotate", c.Finding.ID, "--overwrite", optionsAnnotation+"="+options)
	return e
}

func (a *Applier) explainOrphan(c applier.Case) applier.Explanation {
	const remove = "If it is no longer needed, delete it on each cluster."
	var e applier.Explanation
	switch live := c.Upgraded; {
	case isHook(live):
		e = applier.Explained("Argo CD never prunes an object that has a hook annotation, its own or Helm's.",
			"Ship it once more with the delete policy "+onSuccess+"; or delete it on each cluster.")
	case c.Finding.IsCRD() && !isTracked(live):
		e = applier.Explained("Argo CD puts no tracking mark on a CRD, so it never prunes one.", "Delete it on each cluster, once none of its objects is needed.")
		e.ByDesign = true
	case !isTracked(live):
		e = applier.Explained("Argo CD prunes only what has its tracking mark and no owner, and another tool left this object.",
			"Ship the object in the first release that Argo CD syncs, and drop it in a later one; or delete it on each cluster.")
	case !a.prunes:
		e = applier.Explained("Without automated pruning, Argo CD leaves a dropped object and shows the Application as out of sync.",
			"Sync once with pruning, or delete it on each cluster. If the Application has automated.prune, replay with --prune.")
	case a.pruneOption(live) == noPrune:
		e = applier.Explained("Argo CD does not prune an object under the sync option "+noPrune+".", remove)
		e.ByDesign = true
	case a.pruneOption(live) == confirmPrune:
		e = applier.Explained("Under "+confirmPrune+" the sync waits at this object until somebody approves its deletion.",
			"Approve it, with argocd app confirm-deletion, once nothing in it is needed; or keep shipping it.")
	default:
		e = applier.Explained("Argo CD starts no automated sync that would prune every object.", "Set automated.allowEmpty, or sync by hand.")
	}
	if !c.Finding.HoldsData() {
		e.Fix.Command = finding.Kubectl("delete", c.Finding.ID)
	}
	return e
}

func (a *Applier) explainRefusal(c applier.Case, manifest object.Object) applier.Explanation {
	id := c.Finding.ID
	switch reason := c.Refusal.Reason; {
	case reason == forcedServerSide:
		return applier.Explained("Argo CD applies through kubectl, which does not take "+force+" together with server-side apply.",
			"Add "+clientSide+" or "+replace+" to "+optionsAnnotation+", or take "+force+" out of it, on the live object too.")
	case reason != apiserver.Immutable:
		return applier.Explanation{Why: a.whyRefused(c, manifest), Fix: explain.Repair(a, applier.Step{}, c)}
	case isHook(manifest) && !id.HoldsData():
		e := applier.Explained("Argo CD applies a hook over the object of its last run, unless the delete policy removes that first.",
			"Add "+beforeCreation+" to "+policyAnnotation+".")
		e.Fix.Edit = &finding.Edit{Op: finding.SetField, Path: annotationPath(policyAnnotation), Value: adding(manifest, policyAnnotation, beforeCreation)}
		e.Fix.Command = finding.Kubectl("delete", id)
		return e
	}
	recreate := force
	if a.isServerSide(manifest) {
		recreate += "," + clientSide
	}
	why := "Argo CD changes an object in place, and the API server does not let this field change, so every sync fails."
	advice := "Keep the old value; or give the object a new name; or have Argo CD delete and create it, with the annotation " + optionsAnnotation + ": " + recreate + "."
	if id.Is("batch", "Job") {
		advice = "Make the Job a hook, with " + hookAnnotation + ": Sync, so that each sync runs a new one."
	} else if c.Refusal.Path.HasPrefix("roleRef") {
		why = "Argo CD creates a binding again for a new roleRef only when it applies client-side."
		advice = "Give the binding a new name, or the annotation " + optionsAnnotation + ": " + clientSide + "."
	}
	return applier.Explanation{Why: why, Fix: explain.Recreate(c, advice)}
}

func (a *Applier) whyRefused(c applier.Case, manifest object.Object) string {
	if a.isServerSide(manifest) {
		return explain.ServerSide(c, manager)
	}
	return explain.Server(c)
}
