package audit_test

import (
	"fmt"
	"strings"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity/uidrange"
)

func documents(docs ...string) string { return strings.Join(docs, "\n---\n") }

// namespace has the allocator's block of that number.
func namespace(name string, block int, labels string) string {
	a, _ := uidrange.DefaultAllocator().Annotations(block)
	return fmt.Sprintf(`{apiVersion: v1, kind: Namespace, metadata: {name: %s, labels: {%s}, annotations: {%s: %q, %s: %q}}}`,
		name, labels, uidrange.UIDRangeAnnotation, a[uidrange.UIDRangeAnnotation], uidrange.MCSAnnotation, a[uidrange.MCSAnnotation])
}

const (
	runLevel = `openshift.io/run-level: "1"`
	nonRoot  = "securityContext: {runAsNonRoot: true},"
	admitted = "openshift.io/scc: restricted-v2"
	running  = "phase: Running"
	refused  = "phase: Pending, containerStatuses: [{name: web, state: {waiting: {reason: CreateContainerConfigError, " +
		"message: container has runAsNonRoot and image will run as root}}}]"
)

func deployment(namespace, podSpec, status string) string {
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, namespace: %s}, status: {%s}, spec: {selector: {matchLabels: {app: web}},
  template: {metadata: {labels: {app: web}}, spec: {%s containers: [{name: web, image: "web:1"}]}}}}`, namespace, status, podSpec)
}

// pod belongs to deployment, through a ReplicaSet that the dump lacks.
func pod(namespace, annotations, status string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: web-1-a, namespace: %s, annotations: {%s},
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web-1, controller: true}]},
  spec: {containers: [{name: web, image: "web:1"}]}, status: {%s}}`, namespace, annotations, status)
}

func operator(namespace, degraded string) string {
	status := "False"
	if degraded != "" {
		status = "True"
	}
	return fmt.Sprintf(`{apiVersion: config.openshift.io/v1, kind: ClusterOperator, metadata: {name: net}, status: {
  relatedObjects: [{resource: namespaces, name: %s}], conditions: [{type: Degraded, status: %q, message: %q}]}}`, namespace, status, degraded)
}

// clusterVersion takes the versions oldest first.
func clusterVersion(versions ...string) string {
	entries := ""
	for _, version := range versions {
		entries = fmt.Sprintf("{version: %q, state: Completed}, %s", version, entries)
	}
	return "{apiVersion: config.openshift.io/v1, kind: ClusterVersion, metadata: {name: version}, status: {history: [" + entries + "]}}"
}
