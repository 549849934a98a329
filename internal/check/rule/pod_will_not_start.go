package rule

import (
	"github.com/vestige-k8s/vestige/internal/check/podsecurity"
	"github.com/vestige-k8s/vestige/internal/core/finding"
)

// PodWillNotStart is the ID of the rule about the kubelet's non-root check.
const PodWillNotStart = "pod-will-not-start"

func podWillNotStart() Rule {
	nonRoot := exampleDeployment("securityContext: {runAsNonRoot: true}")
	return Rule{
		ID: PodWillNotStart, Title: "The kubelet refuses to start an admitted pod", Severity: finding.High,
		Why: "A container with runAsNonRoot and no runAsUser starts only if its image names a numeric user other than 0. SCC admission " +
			"normally fills the UID in. Where it is bypassed, or picks an SCC that fills none, the pod waits in CreateContainerConfigError.",
		Fix:     "End the bypass, set runAsUser, or build the image with a numeric USER.",
		Passing: documents(exampleNamespace(""), nonRoot),
		Failing: documents(exampleNamespace(`openshift.io/run-level: "1"`), nonRoot),
		Check: func(c *Cluster) (hits []Hit) {
			for v := range c.verdicts() {
				if v.StoppedBy == podsecurity.StageKubelet && len(v.Kubelet) > 0 {
					hits = append(hits, c.admissionHit(v, v.Why))
				}
			}
			return hits
		},
	}
}
