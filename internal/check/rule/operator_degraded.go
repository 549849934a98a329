package rule

import (
	"cmp"
	"strings"

	"github.com/vestige-k8s/vestige/internal/core/finding"
)

func operatorDegraded() Rule {
	operator := func(degraded string) string {
		return `apiVersion: config.openshift.io/v1
kind: ClusterOperator
metadata: {name: etcd}
status:
  conditions:
  - {type: Available, status: "True"}
  - {type: Degraded, status: ` + degraded + "}\n"
	}
	return Rule{
		ID: OperatorDegraded, Title: "A ClusterOperator is degraded or unavailable", Severity: finding.High, Scope: RealOnly,
		Why:     "The operator reports that its part of the platform does not work as it should. An upgrade waits on it.",
		Fix:     "Repair the finding that the cause names, if it names one. Otherwise follow the operator's message.",
		Passing: operator(`"False"`), Failing: operator(`"True", message: 1 of 3 members is unhealthy`),
		Check: checkOperators,
	}
}

func checkOperators(c *Cluster) []Hit {
	var hits []Hit
	for _, id := range c.OfKind("config.openshift.io", "ClusterOperator") {
		var states []string
		for _, condition := range c.Objects[id].Items("status", "conditions") {
			state := map[[2]string]string{{"Degraded", "True"}: "Degraded", {"Available", "False"}: "unavailable"}[[2]string{condition.Text("type"), condition.Text("status")}]
			if state == "" {
				continue
			}
			if since := condition.Text("lastTransitionTime"); since != "" {
				state += " since " + since
			}
			if why := strings.Join(strings.Fields(cmp.Or(condition.Text("message"), condition.Text("reason"))), " "); why != "" {
				state += ": " + why
			}
			states = append(states, state)
		}
		if len(states) > 0 {
			hits = append(hits, Hit{Subject: id, Certain: true, Message: "it is " + strings.Join(states, "; and ")})
		}
	}
	return hits
}
