package builtin

import (
	"math"

	"github.com/vestige-k8s/vestige/internal/core/object"
)

func workloadDefaults() defaultsByType {
	const one, unlimited = int64(1), int64(math.MaxInt32)
	deployment := func(history, deadline int64) defaults {
		return defaults{values: values{"replicas": one, "revisionHistoryLimit": history, "progressDeadlineSeconds": deadline}}
	}
	strategy := func(kind string, maxUnavailable, maxSurge any) defaults {
		return defaults{values: values{"type": kind}, derive: func(s object.Object) object.Object {
			if s["type"] != "RollingUpdate" {
				return s
			}
			return fill(fill(s, maxUnavailable, "rollingUpdate", "maxUnavailable"), maxSurge, "rollingUpdate", "maxSurge")
		}}
	}
	// The first versions took the selector and the object's labels from the pod template.
	fromTemplate := defaults{derive: func(o object.Object) object.Object {
		if o.Get("spec", "selector") == nil {
			o = fill(o, templateLabels(o), "spec", "selector", "matchLabels")
		}
		return labelsFromTemplate(o)
	}}
	return defaultsByType{
		"apps.DeploymentSpec":           deployment(10, 600),
		"apps/v1beta1.DeploymentSpec":   deployment(2, 600),
		"extensions.DeploymentSpec":     deployment(unlimited, unlimited),
		"apps.DeploymentStrategy":       strategy("RollingUpdate", "25%", "25%"),
		"extensions.DeploymentStrategy": strategy("RollingUpdate", one, one),
		"apps/v1beta1.Deployment":       fromTemplate,
		"extensions.Deployment":         fromTemplate,

		"apps.DaemonSetSpec":                 {values: values{"revisionHistoryLimit": int64(10)}},
		"extensions.DaemonSetSpec":           {values: values{"revisionHistoryLimit": int64(10)}},
		"apps.DaemonSetUpdateStrategy":       strategy("RollingUpdate", one, int64(0)),
		"extensions.DaemonSetUpdateStrategy": strategy("OnDelete", one, int64(0)),
		"extensions.DaemonSet":               fromTemplate,

		"apps.ReplicaSetSpec":       {values: values{"replicas": one}},
		"extensions.ReplicaSetSpec": {values: values{"replicas": one}},
		"extensions.ReplicaSet":     fromTemplate,

		"apps.StatefulSetSpec": {values: values{
			"replicas": one, "revisionHistoryLimit": int64(10), "podManagementPolicy": "OrderedReady",
			"persistentVolumeClaimRetentionPolicy": values{},
		}, derive: typedClaimTemplates},
		"apps.StatefulSetPersistentVolumeClaimRetentionPolicy": {values: values{"whenDeleted": "Retain", "whenScaled": "Retain"}},
		"apps.StatefulSetUpdateStrategy":                       {derive: statefulSetStrategy},
		"apps/v1beta1.StatefulSetUpdateStrategy":               {values: values{"type": "OnDelete"}, derive: statefulSetStrategy},
		"apps/v1beta1.StatefulSet":                             fromTemplate,

		"batch.Job": {derive: job},
		"batch.PodFailurePolicyOnPodConditionsPattern": {values: values{"status": "True"}},
		"batch.CronJobSpec": {values: values{
			"concurrencyPolicy": "Allow", "suspend": false, "successfulJobsHistoryLimit": int64(3), "failedJobsHistoryLimit": one,
		}},
	}
}

func templateLabels(o object.Object) any { return o.Get("spec", "template", "metadata", "labels") }

func labelsFromTemplate(o object.Object) object.Object {
	return fill(o, templateLabels(o), "metadata", "labels")
}

// statefulSetStrategy adds the rollingUpdate block only where the type too is left out.
func statefulSetStrategy(s object.Object) object.Object {
	if s["type"] == nil || s["type"] == "RollingUpdate" && s["rollingUpdate"] != nil {
		return fill(fill(s, "RollingUpdate", "type"), int64(0), "rollingUpdate", "partition")
	}
	return s
}

func typedClaimTemplates(spec object.Object) object.Object {
	return spec.MapItems(func(claim object.Object) object.Object {
		return set(set(claim, "v1", "apiVersion"), "PersistentVolumeClaim", "kind")
	}, "volumeClaimTemplates")
}

// job has the defaults that a Job gets and a CronJob's template does not.
func job(o object.Object) object.Object {
	spec := o.Map("spec")
	if spec["parallelism"] == nil {
		spec = fill(fill(spec, int64(1), "completions"), int64(1), "parallelism")
	}
	if spec["backoffLimitPerIndex"] != nil {
		spec = fill(spec, int64(math.MaxInt32), "backoffLimit")
	}
	if spec["podFailurePolicy"] != nil {
		spec = fill(spec, "Failed", "podReplacementPolicy")
	}
	for key, value := range (values{
		"backoffLimit": int64(6), "completionMode": "NonIndexed", "suspend": false,
		"manualSelector": false, "podReplacementPolicy": "TerminatingOrFailed",
	}) {
		spec = fill(spec, value, key)
	}
	return labelsFromTemplate(set(o, spec, "spec"))
}
