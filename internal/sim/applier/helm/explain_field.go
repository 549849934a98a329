package helm

import (
	"cmp"
	"slices"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/ownership"
	"github.com/vestige-k8s/vestige/internal/sim/applier"
	"github.com/vestige-k8s/vestige/internal/sim/applier/explain"
)

// explainField explains a field of an object that Helm does upgrade.
func (a Applier) explainField(c applier.Case, manifest object.Object) applier.Explanation {
	why := a.whyKept(c, manifest)
	if why == "" && c.AfterFailure {
		fix := a.repair(c, manifest)
		fix.Summary += " " + failureAdvice
		return applier.Explanation{Why: "Helm patches from the last revision that was deployed, so it does not take back what only a failed one wrote.", Fix: fix}
	}
	if why == "" {
		return applier.Explained("The chart renders this field differently on an upgrade than on an install.", renderAlike)
	}
	return applier.Explanation{Why: why, Fix: a.repair(c, manifest)}
}

// whyKept returns "" if an upgrade with the manifest of a fresh install would leave no such difference.
func (a Applier) whyKept(c applier.Case, manifest object.Object) string {
	shipped := manifest.Has(c.Finding.Path)
	adopted := byOtherTool(c) || isKept(c.Upgraded)
	if appliedServerSide(c.Upgraded) {
		foreign := slices.ContainsFunc(ownership.Writers(c.Upgraded, c.Finding.Path), func(w finding.Writer) bool { return w.Manager != a.manager })
		if !shipped && foreign {
			return explain.ServerSide(c, a.manager)
		}
		return whyServerKeeps(c, shipped)
	}
	switch why := cmp.Or(explain.Collision(c), whyServerKeeps(c, shipped)); {
	case why != "" || !adopted:
		return why
	case !shipped:
		return "Helm removes only the fields that its previous release held, and it adopted the object with this one already set."
	case strategicKind(manifest) == nil:
		return "For a custom resource Helm sends only what changed between two of its own manifests, so one that it adopts keeps its values."
	}
	return ""
}

// whyServerKeeps rules out a field that the manifest sets: Helm would have sent it.
func whyServerKeeps(c applier.Case, shipped bool) string {
	if shipped && c.Finding.Path.Last() != "serviceAccount" {
		return ""
	}
	return explain.Server(c)
}

// repair finds the edit and the command that work under the method that the cluster's release has.
func (a Applier) repair(c applier.Case, manifest object.Object) finding.Fix {
	a.v4 = appliedServerSide(c.Upgraded)
	step := applier.Step{Record: applier.Record{Keeper: manager, ServerSide: a.v4, Deployed: true}, Memory: applier.Memory{Deployed: manifest}}
	if earlier := history.Last(c.Earlier).Object; c.Refusal != nil && earlier != nil {
		step.Memory.Deployed = earlier
	}
	return explain.Repair(a, step, c)
}

func appliedServerSide(o object.Object) bool {
	return ownership.Applied(o, manager) != nil || ownership.Applied(o, controllerManager) != nil
}
