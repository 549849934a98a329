package rule

import (
	"fmt"
	"slices"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/snapshot"
)

func containerFailing() Rule {
	pod := func(state string) string {
		return `apiVersion: v1
kind: Pod
metadata: {name: web, namespace: shop}
spec:
  containers: [{name: web, image: "web:1"}]
status:
  containerStatuses: [{name: web, state: ` + state + "}]\n"
	}
	return Rule{
		ID: ContainerFailing, Title: "A container cannot start or keeps crashing", Severity: finding.Medium, Scope: RealOnly,
		Why: "The kubelet reports that it cannot create the container, pull its image or keep it running. " +
			"One that it refuses to run as root is reported as pod-will-not-start.",
		Fix:     "Repair the finding that the cause names, if it names one. Otherwise read the pod's events and logs.",
		Passing: pod("{running: {}}"), Failing: pod("{waiting: {reason: CrashLoopBackOff}}"),
		Check: checkContainers,
	}
}

// checkContainers gives one hit for each workload and container, however many replicas fail.
func checkContainers(c *Cluster) []Hit {
	failures := []string{
		"CreateContainerConfigError", "CreateContainerError", "RunContainerError", "CrashLoopBackOff",
		"ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull",
	}
	type key struct {
		workload  object.ID
		container string
	}
	var hits []Hit
	index := map[key]int{}
	for _, id := range c.OfKind("", "Pod") {
		pod := c.Objects[id]
		for _, status := range slices.Concat(pod.Items("status", "initContainerStatuses"), pod.Items("status", "containerStatuses")) {
			waiting := status.Map("state", "waiting")
			if !slices.Contains(failures, waiting.Text("reason")) || snapshot.Finished(pod) {
				continue
			}
			k := key{snapshot.Workload(c.Objects, id), status.Text("name")}
			if i, known := index[k]; known {
				hits[i].Involves = append(hits[i].Involves, id)
				continue
			}
			// A table of pods names no container.
			container := "a container"
			if k.container != "" {
				container = "container " + k.container
			}
			message := fmt.Sprintf("%s of pod %s waits in %s", container, id.Name, waiting.Text("reason"))
			if detail := waiting.Text("message"); detail != "" {
				message += ": " + detail
			}
			index[k] = len(hits)
			hits = append(hits, Hit{Subject: k.workload, Detail: k.container, Message: message, Certain: true, Involves: []object.ID{id}})
		}
	}
	return hits
}
