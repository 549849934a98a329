package rule

import (
	"fmt"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity"
	"github.com/vestige-k8s/vestige/internal/core/finding"
)

func sccDiffers() Rule {
	return Rule{
		ID: "scc-differs", Title: "Pods are admitted under another SCC, or none", Severity: finding.Medium, Scope: AgainstFresh,
		Why:     "The SCC decides a pod's UID, groups, capabilities and seccomp profile, so the same image runs differently from how it was tested.",
		Fix:     "Remove the leftover field or grant, or pin the SCC with the pod annotation openshift.io/required-scc.",
		Fresh:   exampleDeployment(),
		Passing: exampleDeployment(),
		Failing: documents(exampleDeployment(), `apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: anyuid, namespace: shop}
roleRef: {kind: ClusterRole, name: "system:openshift:scc:anyuid"}
subjects: [{kind: ServiceAccount, name: default, namespace: shop}]
`),
		Check: checkSCCDiffers,
	}
}

func checkSCCDiffers(c *Cluster) (hits []Hit) {
	for v := range c.verdicts() {
		under := "SCC " + v.SCC
		if v.Bypassed && v.Starts == podsecurity.StartsYes {
			under = "no SCC"
		} else if v.SCC == "" || c.orphan(v.Template.Owner) {
			continue
		}
		for _, fresh := range c.Fresh.verdictsOn(v.Template.Owner) {
			if fresh.Template.Deployment == v.Template.Deployment && fresh.SCC != "" && fresh.SCC != v.SCC {
				hits = append(hits, c.admissionHit(v, fmt.Sprintf("its pods are admitted under %s, and on a fresh install under %s", under, fresh.SCC)))
			}
		}
	}
	return hits
}
