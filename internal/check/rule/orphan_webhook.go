package rule

import (
	"slices"

	"github.com/vestige-k8s/vestige/internal/core/finding"
)

func orphanWebhook() Rule {
	return Rule{
		ID: "orphan-webhook", Title: "A webhook or aggregated API that was dropped is still called", Severity: finding.High, Scope: AgainstFresh,
		Why:     "The API server still sends requests to it, though the release that is running may no longer answer them, or answers by old rules.",
		Fix:     "Delete it in the release that drops it.",
		Fresh:   exampleService,
		Passing: exampleService,
		Failing: documents(exampleWebhook, exampleService),
		Check:   checkOrphanWebhook,
	}
}

func checkOrphanWebhook(c *Cluster) (hits []Hit) {
	for id, o := range c.Subjects() {
		for _, call := range callbacks(id, o) {
			wanted := slices.ContainsFunc(callbacks(id, c.Fresh.Objects[id]), func(fresh callback) bool { return fresh.what == call.what })
			if wanted || c.gone(call.service) {
				continue
			}
			message := "the API server still calls " + call.what
			if call.failure != "" {
				message += "; if it does not answer, " + call.failure
			}
			hits = append(hits, Hit{Subject: id, Path: call.path, Detail: call.what, Message: message, Certain: true})
		}
	}
	return hits
}
