package audit

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/ownership"
	"github.com/vestige-k8s/vestige/internal/core/words"
	"github.com/vestige-k8s/vestige/internal/sim/applier/replace"
)

// clue is a field manager that may be an untracked object's writer, and the evidence for it.
type clue struct{ manager, evidence string }

// blameUntracked raises an untracked object that an operator fails on, and names its writer if the evidence agrees on one.
// The failure itself is no evidence, as the operator may only read the object.
func (a *auditor) blameUntracked(f *finding.Finding, operator object.ID) {
	f.Severity = finding.High
	clues := a.writerClues(f.ID, operator)
	if len(clues) == 1 {
		f.Fix = finding.Fix{
			Summary: fmt.Sprintf("Adopt it for its writer. That seems to be %s, as %s. If it is not, adopt it again for the right one.", clues[0].manager, clues[0].evidence),
			Command: finding.Command("vestige", "fix", "cluster", "--adopt", Reference(f.ID), "--manager", clues[0].manager), ReadOnly: true,
		}
		return
	}
	known := "Nothing here shows who that is"
	if len(clues) > 0 {
		var candidates []string
		for _, c := range clues {
			candidates = append(candidates, fmt.Sprintf("%s (%s)", c.manager, c.evidence))
		}
		known = "The evidence points to several: " + strings.Join(words.Shorten(candidates, 3), ", ")
	}
	f.Fix = finding.Fix{Summary: fmt.Sprintf("Adopt it for its writer, which need not be the operator that fails on it. %s. "+
		"Take the name from this object's managedFields on a newer cluster, and run vestige fix cluster --adopt %s --manager NAME.", known, Reference(f.ID))}
}

// writerClues returns what the strongest kind of evidence says, with one clue for each manager.
func (a *auditor) writerClues(id, operator object.ID) []clue {
	o := a.snapshot.Objects[id]
	if a.engine != nil {
		if manifests := a.engine.Shipped(a.current)[id]; len(manifests) > 0 {
			if manager := AdoptsAs(a.current.Owner(manifests).Traits().Manager); manager != "" {
				return []clue{{manager, fmt.Sprintf("release %s ships the object", a.current)}}
			}
		}
	}
	if clues := toolMarks(o); len(clues) > 0 {
		return clues
	}
	for _, key := range [...]string{"openshift.io/owning-component", "app.kubernetes.io/managed-by"} {
		mark := func(o object.Object) string { return cmp.Or(o.Annotation(key), o.Label(key)) }
		if mark(o) == "" {
			continue
		}
		if clues := a.writersOf("which has the same "+key, 1, func(other object.ID) bool { return mark(a.snapshot.Objects[other]) == mark(o) }); len(clues) > 0 {
			return clues
		}
	}
	clues := a.writersOf("its namesake", 1, func(other object.ID) bool { return other.Kind == id.Kind && other.Name == id.Name })
	if len(clues) == 0 && id.Namespace != "" {
		clues = a.writersOf("like others of its kind in that namespace", 2, func(other object.ID) bool {
			// The platform puts these two into every namespace.
			return other.Kind == id.Kind && other.Namespace == id.Namespace && other.Name != "kube-root-ca.crt" && other.Name != "openshift-service-ca.crt"
		})
	}
	// An operator copies what it reads, and keeps its own objects beside others', so those alone do not make it the writer.
	if len(clues) == 1 && (strings.Contains(clues[0].manager, operator.Name) || ownership.HasManager(a.snapshot.Objects[operator], clues[0].manager)) {
		return nil
	}
	return clues
}

// AdoptsAs returns the field manager that adopts an object for an applier's manager.
func AdoptsAs(manager string) string {
	if manager == ownership.ClientSideApply || manager == replace.Manager {
		// An adoption is a server-side apply, which kubectl sends under its own name.
		return "kubectl"
	}
	return manager
}

// toolMarks reads what tools leave on the objects that they write. One that drives Helm comes before Helm.
func toolMarks(o object.Object) []clue {
	for _, mark := range [...]struct{ key, manager string }{
		{"argocd.argoproj.io/tracking-id", "argocd-controller"},
		{"helm.toolkit.fluxcd.io/name", "helm-controller"},
		{"kustomize.toolkit.fluxcd.io/name", "kustomize-controller"},
		{object.HelmReleaseName, "helm"},
	} {
		if cmp.Or(o.Annotation(mark.key), o.Label(mark.key)) != "" {
			return []clue{{mark.manager, "the object is marked with " + mark.key}}
		}
	}
	if slices.ContainsFunc(o.Items("metadata", "ownerReferences"), func(ref object.Object) bool { return ref.Kind() == "ClusterVersion" }) {
		return []clue{{"cluster-version-operator", "the ClusterVersion owns the object"}}
	}
	return nil
}

// writersOf returns the managers that write the body of the related objects, unless fewer than atLeast have any.
func (a *auditor) writersOf(relation string, atLeast int, related func(object.ID) bool) []clue {
	example, tracked := map[string]object.ID{}, map[object.ID]bool{}
	for id, o := range a.snapshot.Objects {
		if !related(id) {
			continue
		}
		for _, entry := range ownership.Entries(o) {
			if entry.Subresource() != "" || entry.Manager() == ownership.BeforeFirstApply || !entry.WritesBody() {
				continue
			}
			tracked[id] = true
			if first, known := example[entry.Manager()]; !known || id.Compare(first) < 0 {
				example[entry.Manager()] = id
			}
		}
	}
	if len(tracked) < atLeast {
		return nil
	}
	var clues []clue
	for _, manager := range slices.Sorted(maps.Keys(example)) {
		clues = append(clues, clue{manager, fmt.Sprintf("it writes %s, %s", example[manager], relation)})
	}
	return clues
}
