package snapshot

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/vestige-k8s/vestige/internal/core/object"
)

// The reasons of the events that rules read.
const (
	FailedCreate  = "FailedCreate"
	RangesCreated = "CreatedSCCRanges"
)

// maxAnnotation is the longest annotation that a pod keeps; longer ones are network status and the like.
const maxAnnotation = 200

// reduce cuts an object down, in place, to what rules read. It returns nil if they read none of it.
func reduce(o object.Object) object.Object {
	id := o.ID()
	delete(o.Map("metadata"), "selfLink")
	if id.IsNamespace() {
		return o
	}
	delete(o.Map("metadata", "annotations"), object.LastApplied)
	if !KeepsManagers(o) {
		delete(o.Map("metadata"), "managedFields")
	}
	switch kind, _ := KindOf(schema.GroupKind{Group: id.Group, Kind: id.Kind}); {
	case id.Is("", "Event"):
		return reduceEvent(o)
	case id.Is("", "Pod"):
		reducePod(o)
	case id.IsCRD():
		delete(o.Map("spec"), "validation")
		for _, version := range o.Items("spec", "versions") {
			keep(version, "name", "served", "storage")
		}
	case kind.MetadataOnly:
		keep(o, "apiVersion", "kind", "metadata")
	default:
		reduceTemplate(o)
	}
	return o
}

func keep(o object.Object, keys ...string) {
	maps.DeleteFunc(o, func(key string, _ any) bool { return !slices.Contains(keys, key) })
}

func reduceEvent(event object.Object) object.Object {
	if reason := event.Text("reason"); reason != FailedCreate && reason != RangesCreated {
		return nil
	}
	keep(event.Map("metadata"), "name", "namespace", "resourceVersion", "creationTimestamp")
	keep(event.Map("involvedObject"), "apiVersion", "kind", "namespace", "name")
	return event
}

// asCoreEvent turns an event of events.k8s.io into the core one that it is a view of.
func asCoreEvent(o object.Object) object.Object {
	if !o.ID().Is("events.k8s.io", "Event") {
		return o
	}
	o["apiVersion"] = "v1"
	for from, to := range map[string]string{
		"regarding": "involvedObject", "note": "message", "deprecatedCount": "count",
		"deprecatedFirstTimestamp": "firstTimestamp", "deprecatedLastTimestamp": "lastTimestamp",
	} {
		o[to] = o[from]
		delete(o, from)
	}
	return o
}

func reducePod(pod object.Object) {
	maps.DeleteFunc(pod.Map("metadata", "annotations"), func(_ string, v any) bool {
		text, _ := v.(string)
		return len(text) > maxAnnotation
	})
	spec := pod.Map("spec")
	reducePodSpec(spec)
	// Without their node and token volume, the replicas of a workload share one spec.
	delete(spec, "nodeName")
	dropItems(spec, "volumes", isTokenVolume)
	status := pod.Map("status")
	keep(status, "phase", "reason", "message", "initContainerStatuses", "containerStatuses")
	for _, container := range slices.Concat(status.Items("initContainerStatuses"), status.Items("containerStatuses")) {
		keep(container, "name", "ready", "restartCount", "state", "lastState")
		clear(container.Map("state", "running"))
		keep(container.Map("state", "terminated"), "exitCode", "reason")
		keep(container.Map("lastState", "terminated"), "exitCode", "reason")
	}
}

func reduceTemplate(o object.Object) {
	reducePodSpec(o.Map("spec", "template", "spec"))
	reducePodSpec(o.Map("spec", "jobTemplate", "spec", "template", "spec"))
	if _, controlled := controller(o); controlled {
		// Its Deployment or CronJob speaks for it.
		keep(o.Map("spec"), "replicas")
	}
}

// reducePodSpec drops what admission does not judge, literal env values among it, as they may be secret.
func reducePodSpec(spec object.Object) {
	delete(spec, "affinity")
	for _, container := range slices.Concat(spec.Items("initContainers"), spec.Items("containers"), spec.Items("ephemeralContainers")) {
		keep(container, "name", "image", "securityContext", "ports", "env", "envFrom", "volumeMounts", "restartPolicy")
		dropItems(container, "env", func(variable object.Object) bool { return variable["valueFrom"] == nil })
		dropItems(container, "volumeMounts", isTokenVolume)
		for _, mount := range container.Items("volumeMounts") {
			keep(mount, "name")
		}
	}
}

func isTokenVolume(volume object.Object) bool {
	return strings.HasPrefix(volume.Text("name"), "kube-api-access-")
}

func dropItems(o object.Object, key string, drop func(object.Object) bool) {
	if list := o.List(key); list != nil {
		o[key] = slices.DeleteFunc(list, func(v any) bool {
			item, _ := v.(map[string]any)
			return drop(item)
		})
	}
}
