package rule

import (
	"fmt"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity/runlevel"
	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/object"
)

// SCCBypassed is the ID of the rule about run-level labels.
const SCCBypassed = "scc-bypassed"

func sccBypassed() Rule {
	return Rule{
		ID: SCCBypassed, Title: "A run-level label switches SCC admission off", Severity: finding.Critical,
		Why: "OpenShift skips SCC admission in a namespace labelled openshift.io/run-level 0 or 1. Any pod is accepted there, " +
			"a privileged one too, and none gets a UID, fsGroup or SELinux level.",
		Fix: `Remove the label or set it to "". Check first that an SCC admits the namespace's workloads, as vestige fix does, then restart its pods.`,
		Passing: `apiVersion: v1
kind: Namespace
metadata:
  name: shop
  labels: {openshift.io/run-level: ""}
`,
		Failing: `apiVersion: v1
kind: Namespace
metadata:
  name: shop
  labels: {openshift.io/run-level: "1"}
`,
		Check: checkSCCBypassed,
	}
}

func checkSCCBypassed(c *Cluster) (hits []Hit) {
	if c.Pods.NoSCC {
		return nil
	}
	for id, o := range c.Subjects() {
		// Some namespaces are exempt by name, and there the label changes nothing.
		if id.IsNamespace() && !runlevel.ByName(id.Name) && runlevel.ByLabel(o.TextMap("metadata", "labels")) {
			level := o.Label(runlevel.Label)
			hits = append(hits, Hit{
				Subject: id, Path: object.Path{"metadata", "labels", runlevel.Label}, Value: level, Certain: true,
				Message: fmt.Sprintf("run level %s skips SCC admission: any pod is accepted, and none is given a UID", level),
			})
		}
	}
	return hits
}
