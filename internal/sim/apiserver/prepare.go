package apiserver

import (
	"slices"

	"github.com/vestige-k8s/vestige/internal/core/object"
)

// prepare does what admission and a kind's registry do between decoding and validation.
// Nobody owns the fields that it sets. Live is nil for a create.
func prepare(id object.ID, live, next, sent object.Object) object.Object {
	switch {
	case id.IsNamespace():
		return prepareNamespace(live, next)
	case id.IsCRD():
		return prepareCRD(live, next)
	case id.Is("", "Service"):
		return next.With(prepareService(live.Map("spec"), next.Map("spec")), "spec")
	case id.Is("", "ServiceAccount"):
		return next.MapItems(func(secret object.Object) object.Object {
			if len(secret) == 1 || secret["name"] == nil {
				return secret
			}
			return object.Object{"name": secret["name"]}
		}, "secrets")
	case id.Is("", "Pod"):
		return preparePod(next)
	case id.Is("batch", "Job") && live == nil:
		return prepareJob(next, sent)
	}
	return next
}

// prepareNamespace sets the finalizers, which afterwards only a subresource can change.
func prepareNamespace(live, next object.Object) object.Object {
	if live != nil {
		return next.With(live["spec"], "spec")
	}
	finalizers := next.List("spec", "finalizers")
	if slices.Contains(finalizers, "kubernetes") {
		return next
	}
	return next.With(append(slices.Clip(finalizers), "kubernetes"), "spec", "finalizers")
}

// prepareCRD notes each version that has ever been the one for storage.
func prepareCRD(live, next object.Object) object.Object {
	stored := live.List("status", "storedVersions")
	for _, version := range next.Items("spec", "versions") {
		if name := version["name"]; version["storage"] == true && !slices.Contains(stored, name) {
			stored = append(slices.Clip(stored), name)
		}
	}
	return next.With(stored, "status", "storedVersions")
}

// preparePod adds the default tolerations, as admission does on every write.
func preparePod(pod object.Object) object.Object {
	for _, taint := range [...]string{"node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable"} {
		if !slices.ContainsFunc(pod.Items("spec", "tolerations"), func(t object.Object) bool {
			return (t["key"] == taint || t["key"] == nil) && (t["effect"] == "NoExecute" || t["effect"] == nil)
		}) {
			toleration := map[string]any{"key": taint, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": int64(300)}
			pod = pod.With(append(slices.Clip(pod.List("spec", "tolerations")), toleration), "spec", "tolerations")
		}
	}
	return pod
}

// prepareJob adds the generated labels, but for those that hold the Job's UID.
func prepareJob(job, sent object.Object) object.Object {
	if job.Get("spec", "manualSelector") == true {
		return job
	}
	for _, label := range [...]string{"job-name", "batch.kubernetes.io/job-name"} {
		job = job.With(job.ID().Name, "spec", "template", "metadata", "labels", label)
	}
	if len(sent.Map("metadata", "labels")) == 0 {
		job = job.With(job.Get("spec", "template", "metadata", "labels"), "metadata", "labels")
	}
	return job
}
