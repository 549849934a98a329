package helm

import (
	release "helm.sh/helm/v4/pkg/release/v1"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver/builtin"
	"github.com/vestige-k8s/vestige/internal/sim/applier"
	"github.com/vestige-k8s/vestige/internal/sim/applier/explain"
	"github.com/vestige-k8s/vestige/internal/sim/applier/helm/hook"
)

func (a Applier) explainRefusal(c applier.Case, m history.Manifest) applier.Explanation {
	switch c.Refusal.Reason {
	case apiserver.Immutable:
		if hook.Of(m.Object) != nil {
			// Server-side, a hook that is not deleted first is applied over the old one.
			return explainHookExists(c, m)
		}
		return explainImmutable(c)
	case apiserver.Invalid:
		return a.explainInvalid(c, m)
	case apiserver.NotAdoptable:
		return a.explainNotAdoptable(c)
	case apiserver.HookExists:
		return explainHookExists(c, m)
	case apiserver.Conflict:
		return applier.Explained("Helm 4 applies server-side without force, and another field manager owns this field.",
			"Upgrade once with --force-conflicts, or leave the field out of the chart.")
	case apiserver.StoredVersion:
		return applier.Explained("The API server does not let a CRD drop a version that objects were once stored in.",
			"Keep the version in spec.versions with served: false; or rewrite every object, then take it out of status.storedVersions.")
	case apiserver.NoSuchKind:
		if len(c.Refusal.Path) > 0 {
			return applier.Explained("Helm reads crds/ only at install, so the cluster's CRD is an older one that does not accept this field.",
				"Have users apply crds/ before they upgrade, or apply it from a pre-upgrade hook.")
		}
		return applier.Explained("Helm reads crds/ only at install, so the cluster's CRD lacks the kind or version that the chart now uses.",
			"Have users apply crds/ before they upgrade; a hook is too late, as Helm checks every kind first.")
	case apiserver.RemovedAPI:
		if builtin.Lookup(history.Last(c.Earlier).Object.GVK()) == nil && builtin.Lookup(m.Object.GVK()) == nil {
			return applier.Explained("Helm reads its stored manifest before an upgrade, and cannot once the new CRD has stopped serving a version that is in it.",
				"Keep serving the version until users have upgraded to a release whose templates do not use it. "+
					"Where it is too late, set served: true for it in the cluster's CRD, upgrade, and apply the new CRD again.")
		}
		e := applier.Explained("Helm reads its stored manifest before an upgrade, and that holds an API version that the cluster no longer serves.",
			"Upgrade the chart before Kubernetes. Where it is too late, rewrite the stored manifest with the mapkubeapis plugin.")
		e.Fix.Command = finding.Command("helm", "mapkubeapis", a.releaseName, "--namespace="+a.namespace)
		return e
	}
	return applier.Explanation{}
}

func explainImmutable(c applier.Case) applier.Explanation {
	advice := "Keep the old value; or give the object a new name, so that Helm replaces it."
	if c.Finding.Is("batch", "Job") {
		advice = "Put {{ .Release.Revision }} in the Job's name, so that each upgrade runs a new one."
	}
	return applier.Explanation{Why: "Helm changes an object in place, and the API server does not let this field change.", Fix: explain.Recreate(c, advice)}
}

// explainInvalid is for an object that only its old fields make invalid.
func (a Applier) explainInvalid(c applier.Case, m history.Manifest) applier.Explanation {
	e := applier.Explanation{Why: explain.Server(c), Fix: a.repair(c, m.Object)}
	if appliedServerSide(c.Upgraded) {
		e.Why = explain.ServerSide(c, a.manager)
	}
	if e.Fix.Summary == "" {
		e.Fix.Summary = "Give the object a new name, so that Helm replaces it. Otherwise each cluster must delete it before the upgrade."
	}
	return e
}

func (a Applier) explainNotAdoptable(c applier.Case) applier.Explanation {
	why := "Helm takes over an existing object only if it has Helm's label and annotations, which another tool does not set."
	if !byOtherTool(c) {
		why = "Helm takes over an existing object only if it has Helm's label and annotations, which it does not put on hooks or on crds/."
	}
	e := applier.Explained(why, "Add the label and annotations on each cluster before the upgrade, or upgrade once with --take-ownership.")
	patch := object.Object{}
	for _, s := range a.stamps() {
		patch = patch.With(s.value, "metadata", s.field(), s.key)
	}
	e.Fix.Command = finding.Kubectl("patch", c.Finding.ID, "--type=merge", "--patch="+finding.Text(patch))
	return e
}

func explainHookExists(c applier.Case, m history.Manifest) applier.Explanation {
	const why = "Helm creates a hook's object anew each time, and the one from before is still there."
	if c.Finding.HoldsData() {
		return applier.Explained(why, "Run the hook only at install: the object cannot be replaced without losing its data.")
	}
	e := applier.Explained(why, "Add before-hook-creation to "+release.HookDeleteAnnotation+".")
	if h := hook.Of(m.Object); h != nil && !h.Replaces() {
		e.Fix.Edit = adding(m.Object, release.HookDeleteAnnotation, "", string(release.HookBeforeHookCreation))
	}
	e.Fix.Command = finding.Kubectl("delete", c.Finding.ID)
	return e
}
