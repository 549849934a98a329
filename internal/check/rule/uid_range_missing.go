package rule

import (
	"fmt"
	"slices"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity/runlevel"
	"github.com/vestige-k8s/vestige/internal/check/podsecurity/uidrange"
	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/object"
)

func uidRangeMissing() Rule {
	return Rule{
		ID: UIDRangeMissing, Title: "A namespace has no UID range", Severity: finding.High, Scope: RealOnly,
		Why: "SCC admission refuses every pod in a namespace that lacks the uid-range or the mcs annotation. " +
			"The allocator skips a namespace that has a range, so it never adds a missing mcs label.",
		Fix: "Check that the allocator (cluster-policy-controller, or vestige serve) runs and has blocks left. " +
			"If only the mcs label is missing, set the one that goes with the range.",
		Passing: shopNamespace(),
		Failing: shopNamespace() + "---\napiVersion: v1\nkind: Namespace\nmetadata: {name: blog}\n",
		Check:   checkRangeMissing,
	}
}

func checkRangeMissing(c *Cluster) []Hit {
	namespaces := c.OfKind("", "Namespace")
	// With no range anywhere, nothing allocates them and nothing asks for them.
	allocated := !c.Pods.NoSCC && slices.ContainsFunc(namespaces, func(id object.ID) bool { return c.Objects[id].Annotation(uidrange.UIDRangeAnnotation) != "" })
	refused := refusalsForRanges(c)
	var hits []Hit
	for _, id := range namespaces {
		namespace := c.Objects[id]
		if !allocated && refused[id.Name] == nil || namespace.Get("metadata", "deletionTimestamp") != nil ||
			id.Name == "kube-node-lease" || servesAdmission(c, id.Name) || runlevel.Bypassed(id.Name, namespace.TextMap("metadata", "labels")) {
			continue
		}
		for _, key := range [...]string{uidrange.UIDRangeAnnotation, uidrange.MCSAnnotation} {
			if namespace.Get(annotationPath(key)...) == nil {
				hits = append(hits, Hit{
					Subject: id, Path: annotationPath(key), Certain: true,
					Message: fmt.Sprintf("every new pod is refused with \"%s%s\"", missingAnnotation, key),
				})
				break
			}
		}
	}
	return hits
}
