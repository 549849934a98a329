package argocd

import (
	"slices"

	release "helm.sh/helm/v4/pkg/release/v1"

	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
)

const (
	hookAnnotation   = "argocd.argoproj.io/hook"
	policyAnnotation = "argocd.argoproj.io/hook-delete-policy"
)

// The phases of a sync, and the delete policies.
const (
	preSync  = "PreSync"
	inSync   = "Sync"
	postSync = "PostSync"
	syncFail = "SyncFail"
	skip     = "Skip"

	beforeCreation = "BeforeHookCreation"
	onSuccess      = "HookSucceeded"
	onFailure      = "HookFailed"
)

// fromHelm translates the events and delete policies that Argo CD takes from Helm's annotations.
var fromHelm = map[string]string{
	"pre-install": preSync, "pre-upgrade": preSync, "post-install": postSync, "post-upgrade": postSync,
	"before-hook-creation": beforeCreation, "hook-succeeded": onSuccess, "hook-failed": onFailure,
}

// hook is when an object is applied, and when it is deleted.
type hook struct{ phases, policies []string }

// hookOf returns nil for an ordinary object.
func hookOf(o object.Object) *hook {
	annotations := o.Map("metadata", "annotations")
	_, own := annotations[hookAnnotation]
	if event, helms := annotations[release.HookAnnotation]; !own && (!helms || event == "crd-install") {
		return nil
	}
	h := &hook{
		phases:   among(items(o, hookAnnotation), preSync, inSync, postSync, syncFail, skip, "PreDelete", "PostDelete"),
		policies: append(among(items(o, policyAnnotation), beforeCreation, onSuccess, onFailure), translated(o, release.HookDeleteAnnotation)...),
	}
	if len(h.phases) == 0 {
		h.phases = translated(o, release.HookAnnotation)
	}
	if len(h.policies) == 0 {
		h.policies = []string{beforeCreation}
	}
	return h
}

func among(list []string, known ...string) []string {
	return slices.DeleteFunc(list, func(item string) bool { return !slices.Contains(known, item) })
}

func translated(o object.Object, annotation string) (list []string) {
	for _, item := range items(o, annotation) {
		if word, ok := fromHelm[item]; ok {
			list = append(list, word)
		}
	}
	return list
}

func isHook(o object.Object) bool {
	h := hookOf(o)
	return h != nil && !h.isSkip()
}

// OutsideSync reports a hook that runs only when a sync fails or the application is deleted.
func OutsideSync(o object.Object) bool {
	h := hookOf(o)
	return h != nil && len(h.phases) > 0 && len(among(h.phases, preSync, inSync, postSync, skip)) == 0
}

func (h *hook) isSkip() bool               { return slices.Equal(h.phases, []string{skip}) }
func (h *hook) runsAt(phase string) bool   { return slices.Contains(h.phases, phase) }
func (h *hook) deletes(policy string) bool { return slices.Contains(h.policies, policy) }

// runHook takes every hook to succeed. An ordinary object that has become a hook is pruned, unless the hook runs first.
func (t task) runHook(m history.Manifest, h *hook) error {
	last, cleanUp := postSync, onSuccess
	if t.step.Failed {
		last, cleanUp = syncFail, onFailure
	}
	ran := false
	for _, phase := range [...]string{preSync, inSync, last} {
		if phase == inSync {
			if err := t.prune(); err != nil {
				return err
			}
		}
		if !h.runsAt(phase) {
			continue
		}
		if h.deletes(beforeCreation) {
			if err := t.delete(); err != nil {
				return err
			}
		}
		if err := t.write(m); err != nil {
			return err
		}
		ran = true
	}
	if ran && h.deletes(cleanUp) {
		return t.delete()
	}
	return nil
}
