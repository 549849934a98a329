package olm

import (
	"k8s.io/apimachinery/pkg/types"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver/builtin"
	"github.com/vestige-k8s/vestige/internal/sim/applier"
	"github.com/vestige-k8s/vestige/internal/sim/applier/helm"
)

// V1 is the name that --applier takes for OLM v1.
const V1 = "olm1"

const managerV1 = "operator-controller"

// Extension is OLM v1, which makes a chart of a bundle, with the CRDs among its templates, and runs Helm 3.
type Extension struct{ helm.Applier }

// NewV1 returns the applier.
func NewV1(options applier.Options) (applier.Applier, error) {
	return Extension{helm.Embedded(V1, managerV1, options)}, nil
}

// Traits implements applier.Applier.
func (Extension) Traits() applier.Traits {
	return applier.Traits{Name: V1, Manager: managerV1, Caveat: "The olm1 applier follows the source of OLM v1 as of August 2026, with its default Helm runtime " +
		"and its check of CRDs on, and is unverified on a cluster."}
}

// Begin implements applier.Applier. OLM goes back to an older bundle by an upgrade.
func (e Extension) Begin(record applier.Record, attempt applier.Attempt) (applier.Record, applier.Verb) {
	if attempt.Verb == applier.Rollback {
		attempt.Verb = applier.Upgrade
	}
	return e.Applier.Begin(record, attempt)
}

// Apply implements applier.Applier.
func (e Extension) Apply(api applier.API, step applier.Step) (applier.Memory, error) {
	manifest := history.Last(step.Manifests).Object
	if manifest != nil && step.ID.IsCRD() && step.Memory.Deployed != nil {
		if err := checkCRD(api, manifest); err != nil {
			return step.Memory, err
		}
	}
	memory, err := e.Applier.Apply(api, step)
	if err == nil && memory.Newest != nil && builtin.Lookup(manifest.GVK()) == nil {
		// The next reconciliation restores what Helm's patch of a custom resource passed over.
		_, err = api.Do(apiserver.Request{
			Verb: apiserver.Patch, PatchType: types.MergePatchType, ID: step.ID, APIVersion: manifest.APIVersion(), Body: manifest.WithoutNulls(), Manager: managerV1,
		})
	}
	return memory, err
}

// Explain implements applier.Applier.
func (e Extension) Explain(c applier.Case) applier.Explanation {
	explanation := e.Applier.Explain(c)
	explanation.Fix.Summary = helm.Reworded(explanation.Fix.Summary, "", "")
	switch {
	case c.Finding.Type == finding.DataLoss:
		explanation.Why = "OLM v1 applies a bundle as a Helm release, so it deletes what the bundle drops, even a CRD, and everything in it goes too."
		explanation.Fix.Summary = "Keep it in the bundle; or first ship a release that gives it the annotation helm.sh/resource-policy: keep, " +
			"and let no upgrade skip that release. Before upgrading a cluster, annotate it there."
	case c.Refusal == nil:
	case c.Refusal.Reason == unsafeCRD:
		return applier.Explained("OLM v1 compares each CRD with the cluster's, and refuses any change that it cannot show to be safe.",
			"Leave the version as it was, and make the change in a new one. Otherwise each cluster must set install.preflight.crdUpgradeSafety.enforcement "+
				"to None in its ClusterExtension.")
	case c.Refusal.Reason == apiserver.NotAdoptable:
		explanation.Why = "OLM v1 installs with Helm, which does not take over an object that OLM v0 or another tool created."
		explanation.Fix.Summary = "Add Helm's label and annotations on each cluster first, with the ClusterExtension's name and namespace."
	case c.Refusal.Reason == apiserver.Immutable && !c.Finding.HoldsData():
		explanation.Why = "OLM v1 changes an object in place, and retries for ever when the API server refuses the change."
		explanation.Fix.Summary = "Restore the field, or give the object a new name: OLM then deletes the old one."
	}
	return explanation
}
