package librarygo

import (
	"fmt"
	"slices"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/applier"
	"github.com/vestige-k8s/vestige/internal/sim/applier/cvo"
	"github.com/vestige-k8s/vestige/internal/sim/applier/merge"
)

const noRepair = "No manifest change can repair this; change it in the operator's code, or on each cluster, as vestige fix cluster does."

// Explain implements applier.Applier.
func (a Applier) Explain(c applier.Case) applier.Explanation {
	switch c.Finding.Type {
	case finding.Orphan:
		return a.explainOrphan(c)
	case finding.UpgradeBlocked:
		return applier.Explained("library-go updates this kind in place, and the API server refuses the change.",
			"Keep the old value, or have the operator delete the object before it applies the new one.")
	case finding.MissingObject, finding.DataLoss:
		return applier.Explained("The object goes with a Namespace or CRD that a release deletes.", "Keep that Namespace or CRD.")
	}
	required := c.Fresh
	if len(c.Manifests) > 0 {
		required = history.Last(c.Manifests).Object
	}
	return explainField(c, required)
}

func (a Applier) explainOrphan(c applier.Case) applier.Explanation {
	if c.Unselected != nil {
		return cvo.ExplainUnselected(c.Unselected)
	}
	e := applier.Explained("library-go prunes nothing, so an object stays when its operator stops applying it.", "Have the operator delete it by name.")
	inPayload := slices.ContainsFunc(c.Manifests, func(m history.Manifest) bool { return m.Role == history.Operand })
	if fix := a.payload.DeleteFix(c.Finding.ID); inPayload && fix.Edit != nil {
		e.Fix = fix
		e.Fix.Summary += " It belongs among the CVO's manifests; or have the operator delete it by name."
	}
	return e
}

func explainField(c applier.Case, required object.Object) applier.Explanation {
	path, k := c.Finding.Path, kindOf(c.Finding.ID)
	if k.recreates && (slices.Equal(path, defaultClassPath()) || slices.Equal(path, volumeProfilePath())) && c.Finding.Type == finding.StaleValue {
		e := applier.Explained("library-go leaves this setting to administrators once the object has it.", noRepair)
		e.ByDesign = true
		return e
	}
	switch d := k.fields.Trace(path, c.Upgraded, required); {
	case d.Verb == merge.Ignore:
		return applier.Explained("library-go sets this field when it creates the object and never updates it.", noRepair)
	case d.Verb == merge.AddKeys:
		return explainKey(path, k, d)
	case d.Verb == merge.Keep:
		return applier.Explained("library-go adds owner references, but removes one only if the manifest marks it.",
			`List the owner in the manifest with "-" after its uid.`)
	case slices.Contains([]string{"caBundle", trustedBundleKey, serviceCAKey}, path.Last()):
		return applier.Explained("library-go keeps a CA bundle that the manifest lacks, as another controller may have injected it.",
			"Nothing, if the bundle is injected; otherwise give the right one in the manifest.")
	case k.overlooked != nil && c.Finding.Kind == "APIService":
		return applier.Explained("library-go writes an APIService only if its metadata, service, priorities or TLS verification changed.",
			"Change a label or annotation; the write that follows replaces the whole spec.")
	}
	return applier.Explained("library-go overwrites this field, but the API server carries the old value over or derives it from another.", noRepair)
}

func explainKey(path object.Path, k *kind, d merge.Decision) applier.Explanation {
	if !d.Markers {
		return applier.Explanation{
			Why: "library-go never removes a key from a service account's token Secret.",
			Fix: cvo.SetFix(path, "", ": the key cannot be removed, but an empty value makes all clusters alike"),
		}
	}
	e := applier.Explanation{Why: fmt.Sprintf("library-go adds and overwrites %s, but removes one only if the manifest marks it.", d.Path.Last())}
	if k.createsMarkers {
		e.Fix = cvo.SetFix(path, "", `: for this kind library-go would send a "key-" removal marker on create, and break fresh installs`)
		return e
	}
	marker := d.Path.Child(path.Last() + "-")
	e.Fix = finding.Fix{
		Summary: fmt.Sprintf(`Add %s: "" to the manifest's %s; the trailing hyphen tells library-go to remove the key.`, marker.Last(), d.Path.Last()),
		Edit:    &finding.Edit{Op: finding.SetField, Path: marker, Value: ""},
	}
	return e
}
