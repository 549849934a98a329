package rule

import (
	"cmp"
	"fmt"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/object"
)

func replicasReset() Rule {
	const autoscaler = "apiVersion: autoscaling/v2\nkind: HorizontalPodAutoscaler\nmetadata: {name: web}\nspec:\n  minReplicas: 2\n  maxReplicas: 20\n" +
		"  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}\n"
	counted := exampleWeb()
	counted.spec = []string{"replicas: 2"}
	return Rule{
		ID: "replicas-reset", Title: "The upgrade overwrites what an autoscaler has set", Severity: finding.Medium, Scope: LastHop,
		Why: "While a manifest has replicas, each upgrade cuts the workload to that number, whatever its load, or conflicts with the autoscaler. " +
			"Taking the field out is right, but can drop the workload to one pod once, which is low.",
		Fix:     "Leave spec.replicas out wherever an autoscaler is on.",
		Fresh:   documents(exampleWeb().String(), autoscaler),
		Passing: documents(exampleWeb().String(), autoscaler), Failing: documents(counted.String(), autoscaler),
		CheckHop: checkReplicasReset,
	}
}

// autoscaled returns what a HorizontalPodAutoscaler or a KEDA ScaledObject scales, and its bounds.
func autoscaled(id object.ID, o object.Object) (target object.ID, least, most int64) {
	number := func(field string, unset int64) int64 {
		if n, ok := o.Get("spec", field).(int64); ok {
			return n
		}
		return unset
	}
	ref := o.Map("spec", "scaleTargetRef")
	target = ref.With(cmp.Or(ref.APIVersion(), "apps/v1"), "apiVersion").With(cmp.Or(ref.Kind(), "Deployment"), "kind").ID()
	target.Namespace, target.Name = id.Namespace, ref.Text("name")
	if id.Kind == "ScaledObject" {
		return target, number("minReplicaCount", 0), number("maxReplicaCount", 100)
	}
	return target, number("minReplicas", 1), number("maxReplicas", 1)
}

func checkReplicasReset(h *Hop) (hits []Hit) {
	path := object.Path{"spec", "replicas"}
	for scaler, o := range h.After.Objects {
		if !scaler.Is("autoscaling", "HorizontalPodAutoscaler") && !scaler.Is("keda.sh", "ScaledObject") {
			continue
		}
		id, least, most := autoscaled(scaler, o)
		if !h.After.has(id) || h.Before.Objects[id] == nil || h.Refused(id) {
			continue
		}
		written, writes := h.After.manifest(id).Object.At(path)
		scaled := most
		if scaled == written {
			scaled = least
		}
		left, refusal := h.IfPatched(id, "kube-controller-manager", object.Object{}.WithAt(path, scaled))
		now, _ := h.Before.Objects[id].Get(path...).(int64)
		then, _ := h.After.Objects[id].Get(path...).(int64)
		by := scaler.Kind + " " + scaler.Name
		hit := Hit{Subject: id, Path: path, Detail: "written", Certain: true, Fix: finding.Fix{Edit: restoreField(path, nil)}}
		switch overwritten := refusal == nil && left.Get(path...) != scaled; {
		case writes && refusal != nil:
			hit.Message = fmt.Sprintf("the manifest sets %v replicas, so the upgrade is refused with a conflict once %s has chosen another number", written, by)
		case writes && overwritten:
			hit.Message = fmt.Sprintf("each upgrade sets it to %v replicas, whatever %s has chosen", written, by)
		case !writes && (overwritten || then < now):
			hit.Severity, hit.Detail = finding.Low, "removed"
			hit.Message = fmt.Sprintf("taking replicas out of the manifest drops it to one pod once, until %s scales it up again", by)
			hit.Fix = finding.Fix{Summary: "Keep the change, and tell users to upgrade at a quiet time."}
		default:
			continue
		}
		hits = append(hits, hit)
	}
	return hits
}
