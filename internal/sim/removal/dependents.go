package removal

import (
	"slices"

	"github.com/vestige-k8s/vestige/internal/core/object"
)

// Dependents is what the garbage collector knows.
type Dependents struct {
	// Of holds, by their owner's UID, the metadata of the objects that have one.
	Of map[string][]object.Object
	// Unread names a kind that holds data and could not be listed, or is "".
	Unread string
}

// Taken lists what would be deleted with an object, but for what Kubernetes makes for any such object.
func (d Dependents) Taken(o object.Object) []object.ID {
	var taken []object.ID
	doomed, seen := []object.Object{o}, map[string]bool{}
	for i := 0; i < len(doomed); i++ {
		owner := doomed[i]
		uid := owner.Text("metadata", "uid")
		if seen[uid] {
			continue
		}
		seen[uid] = true
		for _, dependent := range d.Of[uid] {
			derived := isDerived(owner, dependent)
			if !derived {
				taken = append(taken, dependent.ID())
			}
			// What a workload's pod owns goes at any restart.
			if !derived || !dependent.ID().Is("", "Pod") {
				doomed = append(doomed, dependent)
			}
		}
	}
	slices.SortFunc(taken, object.ID.Compare)
	return slices.Compact(taken)
}

// WhyKeep judges what would be deleted with an object.
func (d Dependents) WhyKeep(o object.Object) string {
	if taken := d.Taken(o); len(taken) > 0 {
		return "deleting it would delete " + taken[0].String() + " too"
	}
	if d.Unread != "" {
		return "it may own " + d.Unread + ", which cannot be listed"
	}
	return ""
}

func isDerived(owner, dependent object.Object) bool {
	controls := slices.ContainsFunc(dependent.Items("metadata", "ownerReferences"), func(ref object.Object) bool {
		return ref["controller"] == true && ref.Text("uid") == owner.Text("metadata", "uid")
	})
	switch kind := dependent.Kind(); owner.Kind() {
	case "Deployment":
		return controls && kind == "ReplicaSet"
	case "CronJob":
		return controls && kind == "Job"
	case "ReplicaSet", "ReplicationController", "Job", "DaemonSet", "StatefulSet":
		return controls && (kind == "Pod" || kind == "ControllerRevision")
	case "Service":
		return controls && kind == "EndpointSlice" || kind == "Secret" && dependent.Annotation("service.beta.openshift.io/originating-service-name") != ""
	case "ServiceAccount":
		return kind == "Secret" && dependent.Annotation("openshift.io/internal-registry-auth-token.service-account") != ""
	}
	return false
}
