package rule

import (
	"github.com/vestige-k8s/vestige/internal/check/podsecurity/runlevel"
	"github.com/vestige-k8s/vestige/internal/check/podsecurity/uidrange"
	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/snapshot"
)

func podBypassed() Rule {
	pod := func(annotations string) string {
		return shopNamespace() + `---
apiVersion: v1
kind: Pod
metadata:
  name: web
  namespace: shop
  annotations: ` + annotations + `
spec:
  containers: [{name: web, image: "web:1"}]
`
	}
	return Rule{
		ID: PodBypassed, Title: "A pod was admitted while SCC admission was off", Severity: finding.Medium, Scope: RealOnly,
		Why: "The pod has no openshift.io/scc annotation, so it runs as it was sent: with no UID, SELinux level or limits from an SCC. " +
			"Ending a bypass does not change it, and even a change to its labels may then be refused.",
		Fix:     "Once the namespace has no run-level label, restart the pod.",
		Passing: pod("{openshift.io/scc: restricted-v2}"), Failing: pod("{}"),
		Check: checkPodBypassed,
	}
}

func checkPodBypassed(c *Cluster) []Hit {
	var hits []Hit
	for _, id := range c.OfKind("", "Pod") {
		namespace := c.Objects[object.NamespaceID(id.Namespace)]
		if !SkippedAdmission(c.Objects[id]) || runlevel.ByName(id.Namespace) {
			continue
		}
		hit := Hit{Subject: id, Certain: true, Involves: []object.ID{object.NamespaceID(id.Namespace)}}
		switch {
		case runlevel.ByLabel(namespace.TextMap("metadata", "labels")):
			hit.Message = "it has no SCC, as the namespace's run level switches admission off"
		case !c.Pods.NoSCC && namespace.Annotation(uidrange.UIDRangeAnnotation) != "" && !servesAdmission(c, id.Namespace):
			hit.Message = "it has no SCC: it was admitted during a bypass that has since ended"
		default:
			continue
		}
		if created := c.Objects[id].Text("metadata", "creationTimestamp"); created != "" {
			hit.Message += " (created " + created + ")"
		}
		hits = append(hits, hit)
	}
	return hits
}

// SkippedAdmission reports whether a pod that still runs, or waits to, has no SCC and should have one.
func SkippedAdmission(pod object.Object) bool {
	// A row of a table has no spec, and shows no annotations.
	return pod["spec"] != nil && pod.Annotation(SCCAnnotation) == "" && !snapshot.Finished(pod) &&
		pod.Annotation("kubernetes.io/config.mirror") == "" && pod.Text("spec", "os", "name") != "windows"
}

// servesAdmission reports whether `vestige serve` runs in the namespace, which its webhooks exempt.
func servesAdmission(c *Cluster, namespace string) bool {
	for _, webhook := range c.Objects[object.ID{Group: "admissionregistration.k8s.io", Kind: "MutatingWebhookConfiguration", Name: "vestige"}].Items("webhooks") {
		if webhook.Text("clientConfig", "service", "namespace") == namespace {
			return true
		}
	}
	return false
}
