package helm

import (
	"cmp"
	"strings"

	release "helm.sh/helm/v4/pkg/release/v1"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/applier"
	"github.com/vestige-k8s/vestige/internal/sim/applier/helm/hook"
)

// Explain implements applier.Applier.
func (a Applier) Explain(c applier.Case) applier.Explanation {
	m := history.Last(c.Manifests)
	switch {
	case c.Finding.Type == finding.UpgradeBlocked:
		return a.explainRefusal(c, m)
	case c.Finding.Type == finding.DataLoss:
		return explainDataLoss(c, m)
	case c.Finding.Type == finding.Orphan:
		return explainOrphan(c, m)
	case m.Role == history.ChartCRD:
		return explainCRDFolder(c, m)
	}
	if h := hook.Of(m.Object); h != nil && !h.Runs(applier.Upgrade) {
		return explainInstallHook(c, m, h)
	}
	if c.Finding.Type == finding.MissingObject {
		return explainMissing(c, m)
	}
	if a.hitByOldCRD(c, m.Object) {
		return explainOldCRD()
	}
	return a.explainField(c, m.Object)
}

func annotationPath(key string) object.Path { return object.Path{"metadata", "annotations", key} }

// adding returns the edit that adds an item to a comma-separated annotation, whose default is unset.
func adding(o object.Object, key, unset, item string) *finding.Edit {
	return &finding.Edit{Op: finding.SetField, Path: annotationPath(key), Value: cmp.Or(o.Annotation(key), unset) + "," + item}
}

// byOtherTool reports whether the earlier manifests were applied by something that is not Helm.
func byOtherTool(c applier.Case) bool {
	if c.EarlierApplier == Flux {
		return c.Upgraded.Label(kustomizationLabel) != ""
	}
	return c.EarlierApplier != "" && c.EarlierApplier != c.Finding.Cause.Applier && !strings.HasPrefix(c.EarlierApplier, "helm")
}

const keepFirst = "first ship a release that adds the annotation " + policyAnnotation + ": keep to it, and make users pass through that release"

func explainDataLoss(c applier.Case, m history.Manifest) applier.Explanation {
	switch shipped := c.Finding.Cause.DroppedIn == ""; {
	case shipped && hook.Of(m.Object) != nil:
		return applier.Explained("Helm deletes a hook's object before it creates it again, whatever its resource policy, and everything in it goes too.",
			"Run the hook only at install: take the upgrade events out of "+release.HookAnnotation+".")
	case shipped:
		return applier.Explained("The chart does not render this object on an upgrade, so Helm deletes it, and everything in it goes too.", renderAlike)
	}
	e := applier.Explained("Helm deletes an object that leaves a chart's templates, and everything in it goes too.",
		"Keep it in templates/; or "+keepFirst+".")
	e.Fix.Edit = &finding.Edit{Op: finding.ShipAgain, Path: annotationPath(policyAnnotation), Value: "keep"}
	// A CRD in both places would fail every install, so no edit is offered for it.
	if m.Role == history.ChartCRD {
		e = applier.Explained("Helm deletes a CRD that leaves templates/, with all its objects, and an upgrade never reads crds/.",
			"Move it back to templates/; or "+keepFirst+".")
	}
	e.Fix.Summary += " Before upgrading a cluster, annotate it there."
	e.Fix.Command = finding.Kubectl("annotate", c.Finding.ID, "--overwrite", policyAnnotation+"=keep")
	return e
}

func explainOrphan(c applier.Case, m history.Manifest) applier.Explanation {
	const cleanUp = "Delete it on each cluster, or from a post-upgrade hook."
	var e applier.Explanation
	switch h := hook.Of(m.Object); {
	case h != nil && c.Finding.Cause.DroppedIn == "" && !h.Runs(applier.Install):
		e = applier.Explained("This hook runs only on upgrades, and Helm leaves a hook's object behind unless its delete policy says otherwise.",
			"Add hook-succeeded to "+release.HookDeleteAnnotation+".")
		e.Fix.Edit = adding(m.Object, release.HookDeleteAnnotation, string(release.HookBeforeHookCreation), string(release.HookSucceeded))
	case h != nil || hook.Of(c.Upgraded) != nil:
		e = applier.Explained("A hook's object is not part of the release, so Helm does not delete it when the chart drops or changes the hook.",
			"Ship it once more as a post-upgrade hook with the delete policy before-hook-creation,hook-succeeded; or delete it on each cluster.")
	case m.Role == history.ChartCRD:
		e = applier.Explained("Helm never deletes what it created from crds/.", "Delete it on each cluster, once none of its objects is needed.")
		e.ByDesign = true
	case isKept(c.Upgraded):
		e = applier.Explained("Helm does not delete an object that has the annotation "+policyAnnotation+": keep.", "If it is no longer needed, delete it on each cluster.")
		e.ByDesign = true
	case c.AfterFailure:
		e = applier.Explained("Helm upgrades from the last revision that was deployed, so it never learns of an object that only a failed one created.",
			"Ship it in one more release before you drop it; or delete it on each cluster. "+failureAdvice)
	case byOtherTool(c):
		e = applier.Explained("Helm deletes only what its own previous release held, and another tool created this object.", cleanUp)
	default:
		e = applier.Explained("The chart renders this object on an upgrade and not on an install.", renderAlike)
	}
	if !c.Finding.HoldsData() {
		e.Fix.Command = finding.Kubectl("delete", c.Finding.ID)
	}
	return e
}

func explainInstallHook(c applier.Case, m history.Manifest, h *hook.Hook) applier.Explanation {
	why := "This hook runs only at install, so its object keeps its first content."
	if c.Finding.Type == finding.MissingObject {
		why = "This hook runs only at install, so an upgrade does not create its object."
	}
	event := string(release.HookPostUpgrade)
	if h.Before(applier.Install) {
		event = string(release.HookPreUpgrade)
	}
	e := applier.Explained(why, "If it is safe to create again, add "+event+" to "+release.HookAnnotation+".")
	switch {
	case c.Finding.HoldsData():
		e.Fix.Summary = "Apply it on each cluster: as an upgrade hook it would be refused, or deleted with its data."
	case !h.Replaces():
		e.Fix.Summary += " It also needs before-hook-creation in " + release.HookDeleteAnnotation + "."
	case len(m.Generated) == 0:
		e.Fix.Edit = adding(m.Object, release.HookAnnotation, "", event)
	}
	return e
}

func explainMissing(c applier.Case, m history.Manifest) applier.Explanation {
	if hook.Of(m.Object) != nil {
		return applier.Explained("Helm deletes an object that leaves the release's templates, even if a hook has just created it.",
			"Give the hook's object a new name, or run the hook at post-upgrade.")
	}
	why := "The chart renders this object on an install and not on an upgrade, or it goes with a Namespace or CRD that an upgrade deletes."
	if strategicKind(m.Object) != nil && c.Finding.Namespace == "" {
		why = "The chart renders this object on an install and not on an upgrade."
	}
	return applier.Explained(why, renderAlike)
}

const (
	renderAlike   = "Look for .Release.IsInstall, .Release.IsUpgrade, .Capabilities and lookup in its template. " + reuseAdvice
	failureAdvice = "A rollback after the failure, as with --atomic or --rollback-on-failure, prevents it."
	reuseAdvice   = "Under --reuse-values the old chart's defaults stay in force; upgrade with --reset-then-reuse-values instead."
)

// Reworded returns a fix with a controller's own advice in the place of that on Helm's flags.
func Reworded(fix, onReusedValues, onFailure string) string {
	return strings.TrimSpace(strings.NewReplacer(reuseAdvice, onReusedValues, failureAdvice, onFailure).Replace(fix))
}
