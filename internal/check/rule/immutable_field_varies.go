package rule

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver/validation"
	"github.com/vestige-k8s/vestige/internal/sim/applier"
)

func immutableFieldVaries() Rule {
	labelled := exampleWeb()
	labelled.labels = `revision: "{{ .Release.Revision }}"`
	return Rule{
		ID: "immutable-field-varies", Type: finding.UpgradeBlocked, Title: "A selector or another immutable field changes with every release",
		Severity: finding.High, Scope: LastHop, Alone: true,
		Why: "The API server lets nobody change a selector, a StatefulSet's claim templates or a Job's pod template. If one holds a random value, " +
			"the revision or the version, later upgrades are refused, and once the object has shipped no release can repair that.",
		Fix:   "Keep only fixed values there. A label that varies belongs in the metadata and the pod template of a Deployment, and not in its selector.",
		Fresh: exampleAccount("name: web"), Passing: labelled.String(),
		Failing:  strings.Replace(labelled.String(), "matchLabels: {app: shop}", "matchLabels: {app: shop, "+labelled.labels+"}", 1),
		CheckHop: checkImmutableFieldVaries,
	}
}

func checkImmutableFieldVaries(h *Hop) (hits []Hit) {
	for _, id := range h.After.ids(func(id object.ID) bool { return keepsPods(id) || len(h.redrawn(id)) > 0 }) {
		if h.phase(id) != applier.Main || h.After.manifest(id).NamedAnew() {
			continue
		}
		hit, found := h.redrawnImmutable(id)
		// A refusal of this very hop is a finding already.
		if !found && keepsPods(id) && !h.Refused(id) && !h.stepsBack() {
			hit, found = h.versionedImmutable(id)
		}
		if found && !h.recreates(id) {
			hits = append(hits, hit)
		}
	}
	return hits
}

// isFrozen reports whether a server refuses another value for a field.
func isFrozen(o object.Object, path object.Path) bool {
	return o.Has(path) && len(validation.Change(o, o.WithAt(path, "another value"))) > 0
}

func (h *Hop) redrawnImmutable(id object.ID) (Hit, bool) {
	o, existed := h.After.Objects[id], h.Before.Objects[id] != nil
	// A new Secret's random value may well be kept by lookup from now on.
	i := slices.IndexFunc(h.redrawn(id), func(path object.Path) bool { return (existed || keepsPods(id)) && isFrozen(o, path) })
	if i < 0 {
		return Hit{}, false
	}
	path := h.redrawn(id)[i]
	hit := Hit{Subject: id, Path: path, Detail: "redrawn", Certain: true}
	hit.Message = "this field is immutable and gets a new value each time that it is rendered, so the API server refuses every upgrade"
	switch {
	case id.Is("batch", "Job"):
		hit.Fix.Summary = "Make the Job a hook, or put the value in its name."
		if o.Get("spec", "ttlSecondsAfterFinished") != nil && !h.Tool.Traits().Reconciles {
			hit.Severity, hit.Certain, hit.Message = finding.Low, false, hit.Message+" that comes before the finished Job is deleted"
		}
	case !keepsPods(id):
		hit.Fix.Summary = h.keepRandom()
	case existed:
		hit.Fix.Summary = "Keep only fixed values there. Each cluster must then delete the object once before it upgrades."
	default:
		hit.Fix.Edit = labelRemoval(o, path)
	}
	return hit, true
}

// labelRemoval returns the edit that takes a label out of a selector, unless it is the only one.
func labelRemoval(o object.Object, path object.Path) *finding.Edit {
	if !path.HasPrefix("spec", "selector", "matchLabels") || len(o.Map("spec", "selector", "matchLabels")) < 2 {
		return nil
	}
	return restoreField(path, nil)
}

// versions lists the texts that later releases will change: the release's version, its application's, and the tags of a workload's images.
func (h *Hop) versions(id object.ID) (texts []string) {
	candidates := []string{h.After.version(), h.After.Release.AppVersion}
	t, _ := h.After.template(id)
	for _, c := range containersOf(t) {
		candidates = append(candidates, c.image().tag)
	}
	for _, candidate := range candidates {
		// A shorter one, such as v1 or 2.0, tends to name a line of releases.
		if v, _ := history.ParseVersion(candidate); len(v.Numbers) >= 3 {
			texts = append(texts, fmt.Sprintf("%d.%d.%d", v.Number(0), v.Number(1), v.Number(2)))
		}
	}
	return texts
}

func (h *Hop) versionedImmutable(id object.ID) (Hit, bool) {
	o, versions := h.After.Objects[id], h.versions(id)
	holdsVersion := func(text string) bool {
		return slices.ContainsFunc(versions, func(v string) bool {
			return strings.Contains(text, v) || strings.Contains(text, strings.ReplaceAll(v, ".", "-"))
		})
	}
	// With the version in its name, each release has its own object.
	if holdsVersion(id.Name) {
		return Hit{}, false
	}
	places := []object.Path{{"spec", "selector", "matchLabels"}}
	for i := range o.Items("spec", "volumeClaimTemplates") {
		places = append(places, object.Path{"spec", "volumeClaimTemplates", fmt.Sprint(i), "metadata", "labels"})
	}
	for _, place := range places {
		held, _ := o.At(place)
		labels, _ := held.(map[string]any)
		for _, key := range slices.Sorted(maps.Keys(labels)) {
			path := place.Child(key)
			if value, _ := labels[key].(string); !holdsVersion(value) || !isFrozen(o, path) {
				continue
			}
			hit := Hit{
				Subject: id, Path: path, Detail: "version", Certain: true,
				Message: "this field is immutable and holds the version, so the API server will refuse the upgrade to the next one",
			}
			if h.Before.Objects[id] == nil {
				hit.Fix.Edit = labelRemoval(o, path)
			} else {
				hit.Fix.Summary = "Write the present value out, so that it never changes. To take the label out, each cluster must delete the object once."
			}
			return hit, true
		}
	}
	return Hit{}, false
}
