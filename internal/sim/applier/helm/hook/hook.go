// Package hook reads the annotations that make an object a Helm hook.
package hook

import (
	"slices"
	"strings"

	release "helm.sh/helm/v4/pkg/release/v1"

	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/applier"
)

// Hook is when an object is created, and when it is deleted.
type Hook struct {
	events   []release.HookEvent
	policies []release.HookDeletePolicy
}

// Of returns nil for an object that is not a hook.
func Of(o object.Object) *Hook {
	annotations := o.Map("metadata", "annotations")
	if _, ok := annotations[release.HookAnnotation]; !ok {
		return nil
	}
	h := &Hook{
		events:   list[release.HookEvent](annotations.Text(release.HookAnnotation)),
		policies: []release.HookDeletePolicy{release.HookBeforeHookCreation},
	}
	if _, ok := annotations[release.HookDeleteAnnotation]; ok {
		h.policies = list[release.HookDeletePolicy](annotations.Text(release.HookDeleteAnnotation))
	}
	return h
}

func list[T ~string](text string) []T {
	var items []T
	for item := range strings.SplitSeq(text, ",") {
		items = append(items, T(strings.ToLower(strings.TrimSpace(item))))
	}
	return items
}

// Known reports whether Helm knows every event. It drops any other hook, such as Helm 2's crd-install.
func (h *Hook) Known() bool {
	for _, event := range h.events {
		switch event {
		case release.HookPreInstall, release.HookPostInstall, release.HookPreUpgrade, release.HookPostUpgrade,
			release.HookPreDelete, release.HookPostDelete, release.HookPreRollback, release.HookPostRollback,
			release.HookTest, "test-success":
		default:
			return false
		}
	}
	return true
}

// Before reports whether the hook runs ahead of the templates.
func (h *Hook) Before(verb applier.Verb) bool {
	return slices.Contains(h.events, release.HookEvent("pre-"+verb.String()))
}

// After reports whether the hook runs after the templates.
func (h *Hook) After(verb applier.Verb) bool {
	return slices.Contains(h.events, release.HookEvent("post-"+verb.String()))
}

// Runs reports whether the hook runs at all.
func (h *Hook) Runs(verb applier.Verb) bool { return h.Before(verb) || h.After(verb) }

// Replaces reports whether the object of an earlier run is deleted first.
func (h *Hook) Replaces() bool { return slices.Contains(h.policies, release.HookBeforeHookCreation) }

// Vanishes reports whether the object is deleted once the hook has succeeded.
func (h *Hook) Vanishes() bool { return slices.Contains(h.policies, release.HookSucceeded) }
