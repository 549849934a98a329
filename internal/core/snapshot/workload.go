package snapshot

import (
	"strings"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity/workload"
	"github.com/vestige-k8s/vestige/internal/core/object"
)

// Referent returns what an owner reference, or an event's involvedObject, points to.
func Referent(ref object.Object, namespace string) object.ID {
	return object.ID{Group: object.CurrentGroup(ref.GVK().Group, ref.Kind()), Kind: ref.Kind(), Namespace: namespace, Name: ref.Text("name")}
}

// controller returns the workload that controls o.
func controller(o object.Object) (object.ID, bool) {
	for _, ref := range o.Items("metadata", "ownerReferences") {
		if id := Referent(ref, o.Namespace()); ref["controller"] == true && workload.IsKind(id) {
			return id, true
		}
	}
	return object.ID{}, false
}

// Workload returns the outermost workload that an object belongs to, such as a pod's Deployment; the object itself if there is none.
func Workload(objects object.Set, id object.ID) object.ID {
	// Two steps lead from a pod to a Deployment or CronJob; a third would be a loop.
	for range 2 {
		owner, ok := controller(objects[id])
		if !ok {
			break
		}
		id = owner
	}
	// A dump may lack the ReplicaSet, which is named after its Deployment.
	if i := strings.LastIndex(id.Name, "-"); i > 0 && objects[id] == nil && id.Kind == "ReplicaSet" {
		if deployment := (object.ID{Group: "apps", Kind: "Deployment", Namespace: id.Namespace, Name: id.Name[:i]}); objects[deployment] != nil {
			return deployment
		}
	}
	return id
}

// Finished reports whether a pod or Job has ended, or is being deleted.
func Finished(o object.Object) bool {
	if o.Kind() == "Job" && (o.Condition("Complete")["status"] == "True" || o.Condition("Failed")["status"] == "True") {
		return true
	}
	phase := o.Text("status", "phase")
	return phase == "Succeeded" || phase == "Failed" || o.Get("metadata", "deletionTimestamp") != nil
}

// KeepsManagers reports whether a snapshot keeps an object's managedFields. Those
// of what controllers make by the thousand, and nobody applies, are dropped.
func KeepsManagers(o object.Object) bool {
	_, controlled := controller(o)
	return !controlled && !o.ID().Is("", "Pod") && !o.ID().Is("", "Event")
}
