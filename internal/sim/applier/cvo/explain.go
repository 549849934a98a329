package cvo

import (
	"fmt"
	"slices"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver"
	"github.com/vestige-k8s/vestige/internal/sim/applier"
	"github.com/vestige-k8s/vestige/internal/sim/applier/merge"
)

const noRepair = "No manifest change can repair this in place; change it on each cluster, as vestige fix cluster does."

// Explain implements applier.Applier.
func (a Applier) Explain(c applier.Case) applier.Explanation {
	switch c.Finding.Type {
	case finding.Orphan:
		return a.explainOrphan(c)
	case finding.UpgradeBlocked:
		return a.explainRefusal(c)
	case finding.MissingObject, finding.DataLoss:
		return applier.Explained("The CVO deletes what a delete manifest names, and a Namespace or CRD takes its contents with it.",
			"Remove the delete manifest, or ship the object again.")
	}
	required := lastUpdating(c)
	if required == nil {
		return applier.Explanation{
			Why:      "The manifest is create-only, so the CVO leaves the object as it was first created.",
			ByDesign: true,
			Fix:      finding.Fix{Summary: "Nothing, if administrators own this object; otherwise remove the annotation " + CreateOnlyAnnotation + "."},
		}
	}
	var e applier.Explanation
	if kind, ok := a.version.Merge.typed(required); ok {
		e = explainTyped(c, kind.fields.Trace(c.Finding.Path, c.Upgraded, required))
	} else {
		e = explainGeneric(c, required)
	}
	if minor, ok := a.repairedBy(c, required); ok {
		e.Fix.Summary += fmt.Sprintf(" The CVO of %s repairs it unaided.", minor)
	}
	return e
}

// lastUpdating returns the manifest that has the last word, or nil if all are create-only.
func lastUpdating(c applier.Case) object.Object {
	if len(c.Manifests) == 0 {
		return c.Fresh
	}
	for _, m := range slices.Backward(c.Manifests) {
		if !CreateOnly(m.Object) {
			return m.Object
		}
	}
	return nil
}

func (a Applier) explainOrphan(c applier.Case) applier.Explanation {
	if c.Unselected != nil {
		return ExplainUnselected(c.Unselected)
	}
	why := "The CVO keeps no inventory, so it never touches an object that has left the payload."
	for _, m := range c.Manifests {
		if deletes, _ := a.version.Deletes(m.Object); deletes {
			why = "The CVO deletes an object only in an upgrade to a release that carries its delete manifest, and this route has none."
		}
	}
	return applier.Explanation{Why: why, Fix: a.version.DeleteFix(c.Finding.ID)}
}

// ExplainUnselected explains an orphan whose delete manifest the operator passes over.
func ExplainUnselected(u *history.Unselected) applier.Explanation {
	return applier.Explained("A delete manifest names it, but the CVO does not select that manifest for this cluster.",
		fmt.Sprintf("Make the delete manifest at %s apply to the clusters that have the object: the CVO passes over it, as %s.", u.Position, u.Why))
}

// DeleteFix says how a payload gets rid of an object.
func (v Version) DeleteFix(id object.ID) finding.Fix {
	if v.Select < firstDelete {
		return finding.Fix{Summary: fmt.Sprintf("No manifest can delete it before %s; delete it in an operator's code or a clean-up Job.", firstDelete)}
	}
	summary := "Ship a delete manifest for it, annotated " + DeleteAnnotation + `: "true".`
	if id.HoldsData() {
		summary += " That also deletes all the data in it."
	}
	return finding.Fix{Summary: summary, Edit: &finding.Edit{Op: finding.AddDeleteManifest}}
}

func (a Applier) explainRefusal(c applier.Case) applier.Explanation {
	switch {
	case c.Refusal != nil && c.Refusal.Reason == apiserver.StoredVersion:
		return applier.Explained("The CVO replaces a CRD's versions without migrating the objects stored in them.",
			"Keep the old version in the CRD, with served: false, until every cluster has migrated its objects.")
	case c.Refusal != nil && c.Refusal.Reason == apiserver.Invalid:
		return applier.Explained("The CVO merges the manifest into what older releases left, and the API server refuses the mixture.",
			"Keep the manifest compatible with the old fields, or ship the object under a new name.")
	case a.version.Select < firstDelete:
		return applier.Explained(neverRecreates, "Keep the old value, or ship the object under a new name and delete the old one in code.")
	}
	return applier.Explained(neverRecreates, "Keep the old value, or ship the object under a new name with a delete manifest for the old one.")
}

const neverRecreates = "The CVO only updates objects in place, and the API server does not let this field change."

func explainGeneric(c applier.Case, required object.Object) applier.Explanation {
	path := c.Finding.Path
	switch {
	case path.HasPrefix("metadata", "labels") || path.HasPrefix("metadata", "annotations") || path.HasPrefix("metadata", "ownerReferences"):
		return applier.Explained("From 4.7 the CVO skips the write when only the metadata differs, for kinds that it has no merge rules for.",
			"Change any field outside metadata; the write that follows replaces the labels and annotations too.")
	case path.HasPrefix("metadata"):
		return applier.Explained(setOnCreate, noRepair)
	case len(path) == 0:
		return applier.Explained(keptByServer, noRepair)
	}
	if _, given := required[path[0]]; given {
		return applier.Explained(keptByServer, noRepair)
	}
	e := applier.Explanation{Why: "For kinds that it has no merge rules for, the CVO overwrites the manifest's top-level fields and keeps the others."}
	var empty any
	if merge.AsMap(c.Upgraded[path[0]]) != nil {
		empty = map[string]any{}
	}
	e.Fix = SetFix(path[:1], empty, "")
	return e
}

const (
	setOnCreate  = "The CVO sets this field when it creates the object and never updates it."
	keptByServer = "The CVO overwrites this field, but the API server carries the old value over or derives it from another."
)

func explainTyped(c applier.Case, d merge.Decision) applier.Explanation {
	path := c.Finding.Path
	switch d.Verb {
	case merge.Ignore:
		return applier.Explained(setOnCreate, renameOr(path))
	case merge.AddKeys:
		e := applier.Explained(fmt.Sprintf("The CVO adds and overwrites %s, but never removes one.", keysOf(d.Path)), noRepair)
		if d.Neutral != nil {
			e.Fix = SetFix(path, d.Neutral, ": the CVO cannot remove the key, but an empty value makes all clusters alike")
		}
		return e
	case merge.IfGiven:
		return applier.Explanation{Why: "The CVO updates this field only if the manifest gives a value.", Fix: giveValue(c, d)}
	case merge.Descend:
		return explainAbsentStruct(c, d)
	case merge.Keep, merge.Union:
		return applier.Explained("The CVO adds items to this list, but never removes or reorders one.", renameOr(path))
	case merge.Sync:
		return applier.Explained("The CVO matches the items of this list by name, so it cannot tell unnamed ones apart, and keeps their old order.",
			"Give every item a name of its own.")
	}
	if slices.Contains(path, "name="+serviceHost) {
		return applier.Explained("From 4.8 to 4.11 the CVO keeps the live value of "+serviceHost+".", renameOr(path))
	}
	if path.Last() == "caBundle" {
		return applier.Explanation{Why: "The CVO keeps the CA bundle of an object annotated for injection.",
			Fix: SetFix(object.Path{"metadata", "annotations", merge.InjectCABundle}, "false", ", if the bundle is no longer injected")}
	}
	return applier.Explained(keptByServer, noRepair)
}

func keysOf(path object.Path) string {
	switch field := path.Last(); field {
	case "labels", "annotations":
		return field
	default:
		return field + " keys"
	}
}

// renameOr offers the one repair that works inside a container: a new name makes it a new container.
func renameOr(path object.Path) string {
	i := slices.IndexFunc(path, func(segment string) bool { return segment == "containers" || segment == "initContainers" })
	if i >= 0 && i+2 < len(path) {
		return "No change to this field can repair it; rename the container, which from 4.2 on the CVO then replaces whole, or change it on each cluster."
	}
	return noRepair
}

// giveValue spells out what the manifest leaves unsaid.
func giveValue(c applier.Case, d merge.Decision) finding.Fix {
	value, ok := c.Fresh.At(d.Path)
	if !ok {
		value = d.Neutral
	}
	if value == nil {
		return finding.Fix{Summary: "No manifest change can remove the field; give " + d.Path.String() + " a value that suits every cluster, or remove it on each."}
	}
	return SetFix(d.Path, value, ", which is how a fresh install behaves")
}

// explainAbsentStruct looks inside the struct, as a manifest that gave it would make the operator do.
func explainAbsentStruct(c applier.Case, d merge.Decision) applier.Explanation {
	e := applier.Explanation{Why: fmt.Sprintf("Up to 4.10 the CVO leaves %s alone if the manifest has none.", d.Path.Last())}
	rest := c.Finding.Path[len(d.Path):]
	have, _ := c.Upgraded.At(d.Path)
	inner := d.Fields.Trace(rest, merge.AsMap(have), merge.AsMap(have))
	if inner.Verb == merge.IfGiven {
		inner.Path = d.Path.Child(inner.Path...)
		e.Fix = giveValue(c, inner)
	} else {
		e.Fix.Summary = renameOr(c.Finding.Path)
	}
	return e
}

// SetFix is the fix that writes one field in the manifest. The remark ends its sentence.
func SetFix(path object.Path, value any, remark string) finding.Fix {
	return finding.Fix{
		Summary: fmt.Sprintf("Set %s to %s in the manifest%s.", path, finding.Text(value), remark),
		Edit:    &finding.Edit{Op: finding.SetField, Path: path, Value: value},
	}
}

// repairedBy finds the first later release whose operator, given the same manifest, ends the difference.
func (a Applier) repairedBy(c applier.Case, required object.Object) (Minor, bool) {
	if c.Upgraded == nil || a.repairs(a.version.Merge, c, required) {
		return 0, false
	}
	for minor := a.version.Merge + 1; minor <= Newest; minor++ {
		if a.repairs(minor, c, required) {
			return minor, true
		}
	}
	return 0, false
}

func (Applier) repairs(minor Minor, c applier.Case, required object.Object) bool {
	merged, changed := minor.merge(c.Upgraded, required)
	if !changed {
		return false
	}
	got, _ := merged.At(c.Finding.Path)
	fresh, _ := c.Fresh.At(c.Finding.Path)
	written, _ := required.At(c.Finding.Path)
	return object.Equal(got, fresh) || object.Equal(got, written)
}
