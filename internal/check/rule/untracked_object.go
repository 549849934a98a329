package rule

import (
	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/ownership"
	"github.com/vestige-k8s/vestige/internal/core/snapshot"
)

func untrackedObject() Rule {
	const configMap = "apiVersion: v1\nkind: ConfigMap\ndata: {ca.crt: x}\nmetadata:\n  name: ca\n  namespace: shop\n"
	return Rule{
		ID: UntrackedObject, Title: "An object has no field managers", Severity: finding.Info, Scope: RealOnly,
		Why: "The object is older than managedFields, or had them cleared, and ordinary updates never add them. A controller that " +
			"extracts its own fields finds none, and a first server-side apply meets conflicts and can never remove an old field. " +
			"The finding is high if a failure points to it.",
		Fix: "Adopt it with vestige fix cluster: with --history if a manifest holds it, or else with --adopt OBJECT --manager NAME, " +
			"where NAME is the object's writer, which need not be the controller that fails on it. " +
			"Do not use kubectl apply --server-side, which can delete other writers' fields from such an object.",
		Passing: configMap + "  managedFields: [{manager: operator, operation: Apply, fieldsV1: {f:data: {f:ca.crt: {}}}}]\n",
		Failing: configMap,
		Check:   checkUntracked,
	}
}

func checkUntracked(c *Cluster) []Hit {
	if c.source().Stripped {
		return nil
	}
	var hits []Hit
	for id, o := range c.Objects {
		if !ownership.Tracked(o) && o.Get("metadata", snapshot.Excerpt) == nil && snapshot.KeepsManagers(o) && (ownership.HasFields(o) || c.source().Cut(id)) {
			hits = append(hits, Hit{Subject: id, Certain: true, Message: "it has no managedFields"})
		}
	}
	return hits
}
