package rule

import (
	"github.com/vestige-k8s/vestige/internal/check/podsecurity"
	"github.com/vestige-k8s/vestige/internal/core/finding"
)

// PodRefused is the ID of the rule about pods that admission turns down.
const PodRefused = "pod-refused"

func podRefused() Rule {
	return Rule{
		ID: PodRefused, Title: "SCC or Pod Security admission refuses a workload's pods", Severity: finding.High,
		Why:     "The workload itself is stored, but its controller cannot create pods. Running pods hide this until they are replaced.",
		Fix:     "Remove the field that is refused, or grant an SCC or Pod Security level that allows it. vestige admit shows which.",
		Passing: exampleDeployment(),
		Failing: exampleDeployment("securityContext: {runAsUser: 65534}"),
		Check: func(c *Cluster) (hits []Hit) {
			for v := range c.verdicts() {
				if v.Starts != podsecurity.StartsYes && v.StoppedBy != podsecurity.StageKubelet {
					hits = append(hits, c.admissionHit(v, v.Why))
				}
			}
			return hits
		},
	}
}
