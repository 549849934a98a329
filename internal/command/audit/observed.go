package audit

import (
	"slices"
	"strings"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity/psa"
	"github.com/vestige-k8s/vestige/internal/check/podsecurity/runlevel"
	"github.com/vestige-k8s/vestige/internal/check/podsecurity/uidrange"
	"github.com/vestige-k8s/vestige/internal/check/rule"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/snapshot"
)

// observed is what a cluster's status and events say of its workloads, which beats any prediction.
type observed struct {
	objects object.Set
	// pods and failedCreates are by outermost workload.
	pods          map[object.ID][]object.Object
	failedCreates map[object.ID]string
	// operators holds, for each namespace, the ClusterOperators that list it as related.
	operators map[string][]object.ID
}

func observe(c *rule.Cluster) *observed {
	o := &observed{c.Objects, map[object.ID][]object.Object{}, map[object.ID]string{}, map[string][]object.ID{}}
	for _, id := range c.OfKind("", "Pod") {
		owner := snapshot.Workload(c.Objects, id)
		o.pods[owner] = append(o.pods[owner], c.Objects[id])
	}
	for _, id := range c.OfKind("", "Event") {
		if event := c.Objects[id]; event.Text("reason") == snapshot.FailedCreate {
			o.failedCreates[snapshot.Workload(c.Objects, snapshot.Referent(event.Map("involvedObject"), id.Namespace))] = event.Text("message")
		}
	}
	for _, id := range c.OfKind(configGroup, "ClusterOperator") {
		for _, related := range c.Objects[id].Items("status", "relatedObjects") {
			if name := related.Text("name"); related.Text("resource") == "namespaces" && !slices.Contains(o.operators[name], id) {
				o.operators[name] = append(o.operators[name], id)
			}
		}
	}
	return o
}

func (o *observed) isPlatform(namespace string) bool {
	return psa.IsPlatformNamespace(namespace) || len(o.operators[namespace]) > 0
}

func (o *observed) labelled(namespace string) bool {
	return !runlevel.ByName(namespace) && runlevel.ByLabel(o.objects[object.NamespaceID(namespace)].TextMap("metadata", "labels"))
}

// runs reports whether a pod like the next one that the workload would make has been seen to start.
func (o *observed) runs(id object.ID) bool {
	w := o.objects[id]
	if !rolledOut(w) {
		return false
	}
	if len(o.pods[id]) == 0 {
		return count(w, "readyReplicas", "availableReplicas", "numberReady", "succeeded") > 0
	}
	bypassed := o.labelled(id.Namespace)
	admits := !bypassed && !runlevel.ByName(id.Namespace) && o.objects[object.NamespaceID(id.Namespace)].Annotation(uidrange.UIDRangeAnnotation) != ""
	return slices.ContainsFunc(o.pods[id], func(pod object.Object) bool {
		// A pod from before a bypass began or ended says nothing of the next one.
		hasSCC, phase := pod.Annotation(rule.SCCAnnotation) != "", pod.Text("status", "phase")
		return (phase == "Running" || phase == "Succeeded") && (hasSCC && !bypassed || !hasSCC && !admits)
	})
}

// rolledOut is false if the workload's status shows that no pod has its current template.
func rolledOut(w object.Object) bool {
	observed, reports := w.Get("status", "observedGeneration").(int64)
	generation, _ := w.Get("metadata", "generation").(int64)
	if !reports || w.Kind() != "Deployment" && w.Kind() != "DaemonSet" {
		return true
	}
	updated, all := count(w, "updatedReplicas", "updatedNumberScheduled"), count(w, "replicas", "desiredNumberScheduled")
	return observed >= generation && updated > 0 && count(w, "readyReplicas", "availableReplicas", "numberReady") > all-updated
}

// count returns the first of a status's numbers that is set.
func count(w object.Object, fields ...string) int64 {
	for _, field := range fields {
		if n, ok := w.Get("status", field).(int64); ok {
			return n
		}
	}
	return 0
}

// wantsPods is false for a workload that has no reason to have a pod now.
func (o *observed) wantsPods(id object.ID) bool {
	w := o.objects[id]
	return id.Kind != "CronJob" && (id.Kind != "DaemonSet" || count(w, "observedGeneration") == 0 || count(w, "desiredNumberScheduled") > 0)
}

// createFailure returns what the workload's controller says of the pods that it cannot create, or "".
func (o *observed) createFailure(id object.ID) string {
	if failure := o.objects[id].Condition("ReplicaFailure"); failure["status"] == "True" {
		return failure.Text("message")
	}
	// Other kinds have only events, which outlive the failure.
	if id.Kind != "Deployment" && len(o.pods[id]) == 0 && !o.runs(id) {
		return o.failedCreates[id]
	}
	return ""
}

func isAdmissionRefusal(message string) bool {
	return strings.Contains(message, "unable to validate against any security context constraint") || strings.Contains(message, "violates PodSecurity")
}

// stuck reports whether the workload has a pod that cannot be created, or waits to be set up.
func (o *observed) stuck(id object.ID) bool {
	return o.createFailure(id) != "" || slices.ContainsFunc(o.pods[id], func(pod object.Object) bool {
		return pod.Text("status", "phase") == "Pending" && pod.List("status", "containerStatuses") != nil
	})
}
