package rule

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/object"
)

func schedulingDiffers() Rule {
	return Rule{
		ID: "scheduling-differs", Title: "A leftover node selector or toleration moves pods", Severity: finding.Medium, Scope: AgainstFresh,
		Why: "A leftover node selector keeps pods Pending once no node carries that label. A leftover toleration lets them onto tainted " +
			"nodes, or keeps them on a failed one. A toleration that a fresh install's already cover is not reported.",
		Fix:     "Remove it from the pod template on each cluster.",
		Fresh:   exampleDeployment(),
		Passing: exampleDeployment(),
		Failing: exampleDeployment("nodeSelector: {beta.kubernetes.io/os: linux}"),
		Check:   checkScheduling,
	}
}

func checkScheduling(c *Cluster) (hits []Hit) {
	for t := range c.templates() {
		fresh, ok := c.freshTemplate(t)
		if !ok {
			continue
		}
		add := func(field, detail, message string) {
			hits = append(hits, Hit{Subject: t.Owner, Path: t.Path.Child("spec", field), Detail: t.Deployment + " " + detail, Message: message, Certain: true})
		}
		for key, value := range t.Content.TextMap("spec", "nodeSelector") {
			if fresh.Content.Get("spec", "nodeSelector", key) != value {
				add("nodeSelector", key, fmt.Sprintf("its pods run only on nodes labelled %s=%s", key, value))
			}
		}
		for _, toleration := range t.Content.Items("spec", "tolerations") {
			if !slices.ContainsFunc(fresh.Content.Items("spec", "tolerations"), func(wider object.Object) bool { return covers(wider, toleration) }) {
				add("tolerations", finding.Text(toleration), "its pods tolerate "+describeToleration(toleration)+", which those of a fresh install do not")
			}
		}
	}
	return hits
}

// covers reports whether a toleration allows all that another does.
func covers(wider, t object.Object) bool {
	blankOrEqual := func(field string) bool { return wider.Text(field) == "" || wider.Text(field) == t.Text(field) }
	limit, limited := wider["tolerationSeconds"].(int64)
	seconds, alsoLimited := t["tolerationSeconds"].(int64)
	return blankOrEqual("key") && blankOrEqual("effect") && (!limited || alsoLimited && seconds <= limit) &&
		(wider.Text("operator") == "Exists" || t.Text("operator") != "Exists" && wider.Text("value") == t.Text("value"))
}

func describeToleration(t object.Object) string {
	text := cmp.Or(t.Text("key"), "any taint")
	if value := t.Text("value"); value != "" {
		text += "=" + value
	}
	if effect := t.Text("effect"); effect != "" {
		text += ":" + effect
	}
	if seconds, ok := t["tolerationSeconds"].(int64); ok {
		text += fmt.Sprintf(" for %d s", seconds)
	}
	return text
}
