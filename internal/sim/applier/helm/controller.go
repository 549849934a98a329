package helm

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/ownership"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver"
	"github.com/vestige-k8s/vestige/internal/sim/applier"
	"github.com/vestige-k8s/vestige/internal/sim/applier/explain"
	"github.com/vestige-k8s/vestige/internal/sim/applier/helm/hook"
	"github.com/vestige-k8s/vestige/internal/sim/applier/ssa"
)

// Flux is the name that --applier takes for both of Flux's controllers.
const Flux = "flux"

const (
	controllerManager = "helm-controller"
	// kustomizationLabel is on the objects of Flux's other controller.
	kustomizationLabel = "kustomize.toolkit.fluxcd.io/name"
)

// The policies for crds/.
const (
	skipCRDs    = "Skip"
	createCRDs  = "Create"
	replaceCRDs = "CreateReplace"
)

// Controller is Flux's helm-controller 1.6: Helm 4's actions, with a HelmRelease's settings.
type Controller struct {
	Applier
	settings  applier.Flux
	chartName string
}

// NewController returns the applier of one HelmRelease.
func NewController(options applier.Options) (applier.Applier, error) {
	s := options.Flux
	for _, policy := range [...]string{s.InstallCRDs, s.UpgradeCRDs} {
		if !slices.Contains([]string{"", skipCRDs, createCRDs, replaceCRDs}, policy) {
			return nil, fmt.Errorf("the policy for CRDs is %q, and must be %s, %s or %s", policy, skipCRDs, createCRDs, replaceCRDs)
		}
	}
	if options.CRDsFirst {
		s.UpgradeCRDs = replaceCRDs
	}
	a := Embedded(Flux, controllerManager, options)
	a.v4, a.forceConflicts, a.forceReplace, a.takeOwnership, a.noHooks = true, true, s.Force, !s.DisableTakeOwnership, s.DisableHooks
	return Controller{a, s, options.ChartName}, nil
}

// Begin implements applier.Applier. The controller rolls back only from a failure;
// otherwise going back is a reverted commit, which it takes for an upgrade. A chart or release under a new name is installed anew.
func (c Controller) Begin(before applier.Record, attempt applier.Attempt) (applier.Record, applier.Verb) {
	if attempt.Verb == applier.Rollback && !before.Failed {
		attempt.Verb = applier.Upgrade
	}
	reinstalls := before.ChartName != "" && (before.ChartName != c.chartName && !c.settings.RenameInPlace || before.Target != c.settings.Target)
	if reinstalls {
		attempt.Verb = applier.Install
	}
	record, verb := c.Applier.Begin(before, attempt)
	record.Failed, record.ChartName, record.Target, record.Reinstalls = attempt.Failed, c.chartName, c.settings.Target, reinstalls
	if method := c.settings.InstallServerSide; verb == applier.Install && method != nil {
		record.ServerSide = *method
	}
	if method := c.settings.UpgradeServerSide; verb == applier.Upgrade && method != nil {
		record.ServerSide, record.Switched = *method, *method && !before.ServerSide
	}
	return record, verb
}

func (c Controller) crdPolicy(verb applier.Verb) string {
	switch verb {
	case applier.Install:
		return cmp.Or(c.settings.InstallCRDs, createCRDs)
	case applier.Upgrade:
		return cmp.Or(c.settings.UpgradeCRDs, createCRDs)
	default:
		return skipCRDs
	}
}

// Phase implements applier.Applier. The controller takes nothing but CRDs from crds/.
func (c Controller) Phase(m history.Manifest, verb applier.Verb) applier.Phase {
	switch {
	case m.Role != history.ChartCRD:
		return c.Applier.Phase(m, verb)
	case m.Object.ID().IsCRD() && c.crdPolicy(verb) != skipCRDs:
		return applier.BeforeMain
	}
	return applier.Never
}

// Apply implements applier.Applier. The controller labels everything, and writes crds/ itself before it calls Helm.
func (c Controller) Apply(api applier.API, step applier.Step) (applier.Memory, error) {
	if step.Record.Reinstalls {
		// An uninstall reads the keep policy from the stored manifest.
		if stored := step.Memory.Newest; stored != nil && !isKept(stored) {
			if _, err := api.Do(apiserver.Request{Verb: apiserver.Delete, ID: step.ID, APIVersion: stored.APIVersion()}); err != nil {
				return step.Memory, err
			}
		}
		step.Memory.Deployed, step.Memory.Newest = nil, nil
	}
	var rest []history.Manifest
	for _, m := range step.Manifests {
		m.Object = m.Object.With(c.releaseName, "metadata", "labels", "helm.toolkit.fluxcd.io/name").
			With(c.namespace, "metadata", "labels", "helm.toolkit.fluxcd.io/namespace")
		if m.Role != history.ChartCRD {
			rest = append(rest, m)
		} else if c.Phase(m, step.Verb) != applier.Never {
			if err := c.writeCRD(api, step, m.Object); err != nil {
				return step.Memory, err
			}
		}
	}
	step.Manifests = rest
	return c.Applier.Apply(api, step)
}

// writeCRD is applyCRDs in crds.go. Server-side, even Create changes a CRD that exists.
func (c Controller) writeCRD(api applier.API, step applier.Step, crd object.Object) error {
	r := ssa.Forced(step.ID, crd, c.manager)
	if !step.Record.ServerSide {
		live, err := api.Do(apiserver.Request{Verb: apiserver.Get, ID: step.ID, APIVersion: crd.APIVersion()})
		if err != nil || live != nil && c.crdPolicy(step.Verb) == createCRDs {
			return err
		}
		r.Verb, r.PatchType = apiserver.Update, ""
		if live == nil {
			r.Verb = apiserver.Create
		}
	}
	_, err := api.Do(r)
	return err
}

// Explain implements applier.Applier, in Helm's words wherever the controller does as Helm does.
func (c Controller) Explain(k applier.Case) applier.Explanation {
	const upgradeCRDs = "Set upgrade.crds to CreateReplace in the HelmRelease."
	m, e := history.Last(k.Manifests), c.Applier.Explain(k)
	var reason apiserver.Reason
	if k.Refusal != nil {
		reason = k.Refusal.Reason
	}
	switch {
	case reason == apiserver.NoSuchKind:
		return applier.Explained("helm-controller did not bring the CRD up to date from crds/, so it does not accept this object.", upgradeCRDs)
	case reason == apiserver.NotAdoptable:
		e.Fix.Summary = "Add the label and annotations on each cluster before the upgrade, or take disableTakeOwnership out of the HelmRelease."
	case reason == apiserver.Conflict && hook.Of(m.Object) != nil:
		return explainHookExists(k, m)
	case k.Finding.Type == finding.DataLoss && k.Renamed && !c.settings.RenameInPlace:
		return applier.Explained("When a chart's name changes, helm-controller uninstalls the release and installs it again, and everything in this object goes too.",
			"Keep the chart's name; or have users set upgrade.chartNameChangeStrategy to InPlaceUpdate in the HelmRelease first.")
	case k.Finding.Type == finding.DataLoss && m.Role == history.ChartCRD:
		e.Why = "Helm deletes a CRD that leaves templates/, with all its objects, just after helm-controller has applied it from crds/."
	case k.Refusal != nil || k.Finding.Type == finding.DataLoss || k.Finding.Type == finding.Orphan || m.Role != history.ChartCRD:
	case c.crdPolicy(applier.Upgrade) == skipCRDs:
		e.Why, e.Fix.Summary = "Under the policy Skip, helm-controller does not read crds/ on an upgrade.", upgradeCRDs
	case k.Finding.Type == finding.MissingObject:
		return applier.Explained("Helm deleted the CRD when it left templates/, and helm-controller reads crds/ only at the next upgrade.", "Move it back to templates/.")
	case ownership.Applied(k.Upgraded, c.manager) == nil:
		e.Why, e.Fix.Summary = "In a release that is applied client-side, helm-controller adds new CRDs from crds/ and leaves those that exist.", upgradeCRDs
	default:
		return applier.Explanation{Why: explain.ServerSide(k, c.manager), Fix: explain.Repair(c, applier.Step{Record: applier.Record{ServerSide: true}}, k)}
	}
	e.Fix.Summary = Reworded(e.Fix.Summary, "With upgrade.preserveValues the old chart's defaults stay in force.",
		"With upgrade.remediation.retries above 0, helm-controller rolls back after a failure, which prevents it.")
	return e
}
