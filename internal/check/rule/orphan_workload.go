package rule

import (
	"slices"
	"strings"

	"github.com/vestige-k8s/vestige/internal/core/finding"
)

func orphanWorkload() Rule {
	return Rule{
		ID: "orphan-workload", Title: "A workload that was dropped is still running", Severity: finding.High, Scope: AgainstFresh,
		Why: "Its controller keeps an old image running, with its old permissions, and no release updates it again. " +
			"Jobs, pods that run once, and workloads that are suspended or scaled to zero are not reported.",
		Fix:     "Delete it in the release that drops it.",
		Fresh:   exampleService,
		Passing: exampleService,
		Failing: documents(exampleDeployment(), exampleService),
		Check:   checkOrphanWorkload,
	}
}

func checkOrphanWorkload(c *Cluster) (hits []Hit) {
	for t := range c.templates() {
		policy := t.Content.Text("spec", "restartPolicy")
		runsOnce := t.Owner.Kind == "Job" || t.Owner.Kind == "Pod" && policy != "" && policy != "Always"
		if runsOnce || !c.orphan(t.Owner) {
			continue
		}
		var images []string
		for _, container := range t.Content.Items("spec", "containers") {
			images = append(images, container.Text("image"))
		}
		hits = append(hits, Hit{
			Subject: t.Owner, Detail: t.Deployment, Certain: true,
			Message: "it keeps running " + strings.Join(slices.Compact(images), ", ") + ", which no release updates any more",
		})
	}
	return hits
}
