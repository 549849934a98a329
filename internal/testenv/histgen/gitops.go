package histgen

import (
	"slices"
	"strings"

	"github.com/vestige-k8s/vestige/internal/core/object"
)

// gitOpsAppliers are the tools of a GitOps history. A plus sign means that the release is a chart.
var gitOpsAppliers = []string{"argocd", "argocd", "argocd+", "flux", "flux", "flux", "flux+", "flux+", "flux+", "helm3", "helm3", "helm4", "kubectl", "ssa"}

// Tripwire names the immutable ConfigMap whose change makes a release fail, after the tool has written the rest.
const Tripwire = "tripwire"

// The annotations that an object may have, for the tools of its history.
var (
	helmMarks = []string{
		"helm.sh/resource-policy=keep", "helm.sh/resource-policy=keep",
		"helm.sh/hook=pre-install", "helm.sh/hook=pre-install,pre-upgrade", "helm.sh/hook=post-upgrade,post-rollback", "helm.sh/hook=pre-rollback", "helm.sh/hook=test",
		"helm.sh/hook=pre-upgrade helm.sh/hook-delete-policy=hook-succeeded,before-hook-creation",
		"helm.sh/hook=post-install,post-upgrade helm.sh/hook-delete-policy=hook-failed",
	}
	argoMarks = []string{
		"argocd.argoproj.io/hook=PreSync", "argocd.argoproj.io/hook=PostSync argocd.argoproj.io/hook-delete-policy=HookSucceeded", "helm.sh/hook=pre-install",
		"argocd.argoproj.io/sync-options=Prune=false", "argocd.argoproj.io/sync-options=Force=true", "argocd.argoproj.io/sync-options=Replace=true",
		"argocd.argoproj.io/sync-options=Force=true,Replace=true", "argocd.argoproj.io/sync-options=ServerSideApply=true",
	}
	fluxMarks = []string{
		"kustomize.toolkit.fluxcd.io/prune=disabled", "kustomize.toolkit.fluxcd.io/reconcile=disabled", "kustomize.toolkit.fluxcd.io/force=enabled",
		"kustomize.toolkit.fluxcd.io/force=enabled", "kustomize.toolkit.fluxcd.io/ssa=IfNotPresent", "kustomize.toolkit.fluxcd.io/ssa=Merge", "helm.sh/hook=pre-upgrade",
	}
)

// addDetours chooses the settings, the release that fails, and whether the history ends in a rollback.
func (g *generator) addDetours(h *History) {
	h.Prune, h.ArgoServerSide, h.HelmServerSide, h.ReplaceCRDs = g.IntN(4) > 0, g.IntN(3) == 0, g.IntN(3) > 0, g.IntN(2) == 0
	h.HelmForce = g.IntN(2) == 0
	repeats := func(i int) bool {
		return h.Releases[i].Applier == h.Releases[i-1].Applier && h.Releases[i].Chart == h.Releases[i-1].Chart
	}
	last := len(h.Releases) - 1
	if i := 1 + g.IntN(last); repeats(i) && g.IntN(2) == 0 {
		h.Releases[i].Fails = true
	}
	h.RollsBack = repeats(last) && !h.Releases[last-1].Fails && g.IntN(2) == 0
}

// addMarks gives each release its tripwire, and some objects the annotations that tools act on. One
// that takes a controller to delete has none, and one that takes a controller to finish is no hook.
func (g *generator) addMarks(h *History, objects []*evolving) {
	var marks []string
	for _, r := range h.Releases {
		switch {
		case r.Applier == "argocd":
			marks = append(marks, argoMarks...)
		case r.Chart:
			marks = append(marks, helmMarks...)
		case r.Applier == "flux":
			marks = append(marks, fluxMarks...)
		}
	}
	markable := map[string]bool{}
	for _, e := range objects {
		markable[e.kind()] = len(marks) > 0 && !e.Lasting && !e.definition
	}
	current := map[string]string{}
	for i := range h.Releases {
		r := &h.Releases[i]
		for j, o := range r.Objects {
			if kind := o.Kind(); markable[kind] && (i == 0 || g.IntN(4) == 0) {
				current[kind] = slices.Concat(marks, make([]string, len(marks)))[g.IntN(2*len(marks))]
			}
			for mark := range strings.FieldsSeq(current[o.Kind()]) {
				key, value, _ := strings.Cut(mark, "=")
				if !strings.Contains(key, "/hook") || o.Kind() != "Job" && o.Kind() != "Pod" {
					r.Objects[j] = r.Objects[j].With(value, "metadata", "annotations", key)
				}
			}
		}
		tripwire := object.Object{"apiVersion": "v1", "kind": "ConfigMap", "immutable": true}.With(Tripwire, "metadata", "name").With("no", "data", "fails")
		if r.Fails {
			tripwire = tripwire.With("yes", "data", "fails")
		}
		r.Objects = append(r.Objects, g.render(&evolving{template: &template{Base: tripwire}}))
	}
}
