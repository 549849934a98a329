package rule

import (
	"fmt"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/object"
)

// ServiceGone is the ID of the rule about callbacks that nothing answers.
const ServiceGone = "service-gone"

func serviceGone() Rule {
	return Rule{
		ID: ServiceGone, Title: "A webhook or aggregated API has lost its Service", Severity: finding.High,
		Why: "The API server goes on calling an admission webhook, a CRD's conversion webhook or an APIService after its Service " +
			"is deleted. The requests that depend on it then fail, across the whole cluster.",
		Fix:     "Delete the webhook configuration or APIService with its Service, or set the CRD's conversion strategy to None.",
		Passing: documents(exampleWebhook, exampleService),
		Failing: exampleWebhook,
		Check:   checkServiceGone,
	}
}

func checkServiceGone(c *Cluster) (hits []Hit) {
	for id, o := range c.Subjects() {
		for _, call := range callbacks(id, o) {
			if call.service.Name == "" || !c.gone(call.service) {
				continue
			}
			hit := Hit{Subject: id, Path: call.path, Detail: call.what, Involves: []object.ID{call.service}, Certain: true}
			if call.failure == "" {
				hit.Severity, call.failure = finding.Medium, "it is skipped for every request, as its failure policy allows"
			}
			hit.Message = fmt.Sprintf("%s calls %s, which is gone, so %s", call.what, call.service, call.failure)
			hits = append(hits, hit)
		}
	}
	return hits
}
