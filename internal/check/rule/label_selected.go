package rule

import (
	"fmt"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity/workload"
	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/object"
)

func labelSelected() Rule {
	const policy = `apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: from-staff, namespace: db}
spec:
  podSelector: {}
  ingress:
  - from: [{namespaceSelector: {matchLabels: {trust: staff}}}]
`
	return Rule{
		ID: "label-selected", Title: "A leftover label changes what a selector matches", Severity: finding.Medium, Scope: AgainstFresh,
		Why: "A label is inert until a selector reads it. The selectors checked are those of Services, NetworkPolicies, disruption budgets, " +
			"webhooks, admission policy bindings, aggregated roles, required pod affinity, and Prometheus monitors.",
		Fix:     "Remove the label, or give it a value that the selector does not match.",
		Fresh:   documents(exampleNamespace(""), policy),
		Passing: documents(exampleNamespace("team: sales"), policy),
		Failing: documents(exampleNamespace("trust: staff"), policy),
		Check:   checkLabelSelected,
	}
}

// relabelled is an object, or its pods, with other labels than on a fresh install.
type relabelled struct {
	id          object.ID
	kind, name  string
	here, fresh map[string]string
}

func checkLabelSelected(c *Cluster) (hits []Hit) {
	changed := c.relabelled()
	if len(changed) == 0 {
		return nil
	}
	for id, o := range c.Subjects() {
		for _, s := range selectorsOf(id, o) {
			var matches func(map[string]string) bool
			for _, r := range changed {
				if !s.picks(r.kind, r.id.Namespace) {
					continue
				}
				if matches == nil {
					matches = labelSelector(s.raw)
				}
				if here := matches(r.here); here != matches(r.fresh) {
					format := "%s does not match %s, as it does on a fresh install"
					if here {
						format = "%s matches %s, which it does not on a fresh install"
					}
					hits = append(hits, Hit{Subject: id, Path: s.path, Detail: s.path.String() + " " + r.name,
						Message: fmt.Sprintf(format, s.path, r.name), Involves: []object.ID{r.id}, Certain: true})
				}
			}
		}
	}
	return hits
}

func (c *Cluster) relabelled() (changed []relabelled) {
	add := func(id object.ID, kind, name string, here, fresh object.Object) {
		if !object.Equal(here.Map("metadata", "labels"), fresh.Map("metadata", "labels")) {
			changed = append(changed, relabelled{id, kind, name, here.TextMap("metadata", "labels"), fresh.TextMap("metadata", "labels")})
		}
	}
	for id, o := range c.Objects {
		fresh := c.Fresh.Objects[id]
		if fresh == nil || object.Same(o, fresh) {
			continue
		}
		add(id, id.Kind, id.String(), o, fresh)
		if id.Kind == "Pod" || !workload.IsKind(id) {
			continue
		}
		for _, t := range workload.Templates(o) {
			if freshTemplate, ok := c.freshTemplate(t); ok {
				add(id, "Pod", "the pods of "+id.String(), t.Content, freshTemplate.Content)
			}
		}
	}
	return changed
}
