package rule

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/words"
)

func crdIncompatible() Rule {
	crd := func(properties string) string {
		return `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: carts.shop.example}
spec:
  group: shop.example
  scope: Namespaced
  names: {kind: Cart, plural: carts}
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties: {` + properties + "}\n"
	}
	return Rule{
		ID: "crd-incompatible", Title: "A CRD no longer accepts resources that were valid", Severity: finding.Medium, Scope: LastHop,
		Why:   "Users' custom resources were written for the old CRD. The API server refuses those that no longer fit, and drops the fields that the schema no longer has.",
		Fix:   "Keep accepting what the old CRD did, and make the change in a new API version. Or release it as a new major version, and say in the notes what users must change.",
		Fresh: crd("coupon: {type: string}"), Passing: crd("coupon: {type: string}, coupons: {type: array, items: {type: string}}"),
		Failing:  crd("coupons: {type: array, items: {type: string}}"),
		CheckHop: checkCRDs,
	}
}

// checkCRDs judges the manifest and not the cluster after the hop, since users apply a chart's crds/ by hand.
func checkCRDs(h *Hop) []Hit {
	var hits []Hit
	for id, manifests := range h.After.Shipped {
		next, old := history.Last(manifests).Object, h.Before.Objects[id]
		if !id.IsCRD() || old == nil || next["spec"] == nil || object.Equal(next["spec"], history.Last(h.Before.Shipped[id]).Object["spec"]) {
			continue
		}
		old, next = withVersions(old), withVersions(next)
		changes := narrowings(old, next)
		if len(changes) == 0 {
			continue
		}
		for _, group := range groupNarrowings(changes, harmed(old, next, changes, resourcesOf(h, old))) {
			hits = append(hits, group.hit(h, id))
		}
	}
	return hits
}

// narrowingGroup is the changes that make one finding, with the resources that they hit.
type narrowingGroup struct {
	changes []narrowing
	victims []object.ID
}

// groupNarrowings joins one change to a field that several versions or places have, and all mild changes of one kind.
func groupNarrowings(changes []narrowing, victims map[int][]object.ID) map[string]*narrowingGroup {
	groups := map[string]*narrowingGroup{}
	for i, n := range changes {
		key := n.what
		if !n.mild {
			key += " " + slices.DeleteFunc(slices.Clone(n.field), func(segment string) bool { return segment == "*" }).Last()
		}
		if groups[key] == nil {
			groups[key] = &narrowingGroup{}
		}
		g := groups[key]
		g.changes, g.victims = append(g.changes, n), append(g.victims, victims[i]...)
	}
	return groups
}

func (g *narrowingGroup) hit(h *Hop, crd object.ID) Hit {
	const listed = 8
	first, fields, versions := g.changes[0], map[string]bool{}, map[string]bool{}
	for _, n := range g.changes {
		fields[cmp.Or(strings.ReplaceAll(n.field.String(), ".*", "[*]"), "the resource")], versions[n.version] = true, true
	}
	names := slices.Sorted(maps.Keys(fields))
	hit := Hit{Subject: crd, Path: first.keyword, Certain: true, Severity: finding.Low, Detail: first.what + " " + strings.Join(names, " ")}
	if first.effect == unserves {
		hit.Message = first.what + ", so manifests and clients that name it are refused"
	} else {
		outcome := "resources that were valid may be refused"
		if first.effect == prunes {
			outcome = "the server drops what resources have there"
		}
		hit.Message = fmt.Sprintf(first.what, words.List(names, listed)) + " (" + strings.Join(slices.Sorted(maps.Keys(versions)), ", ") + "), so " + outcome
	}
	// OLM checks the cluster's resources against a new CRD, and one that fails stops the upgrade.
	byOLM := strings.HasPrefix(h.Tool.Traits().Name, "olm") && first.effect == refuses
	if byOLM {
		hit.Message += ", and OLM may refuse the upgrade"
	}
	switch {
	case len(g.victims) > 0:
		var victims []string
		for _, id := range slices.Compact(slices.SortedFunc(slices.Values(g.victims), object.ID.Compare)) {
			victims = append(victims, id.String())
		}
		hit.Severity, hit.Message = finding.High, hit.Message+"; it hits "+words.List(victims, listed)
		hit.Fix.Summary = "Change those resources to fit the new CRD before it is applied, or keep accepting what the old CRD did."
	case history.Bump(h.Before.Release, h.After.Release).AnnouncesBreak():
		hit.Fix.Summary = "The new version announces a break. Say in the upgrade notes what users must change in their resources."
	case !first.mild || byOLM:
		hit.Severity = finding.Medium
	}
	if len(g.changes) == 1 && hit.Severity != finding.Low && (first.effect != unserves || first.was != nil) {
		hit.Fix.Edit = restoreField(first.keyword, first.was)
	}
	return hit
}
