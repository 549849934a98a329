package rule

import (
	"fmt"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity/uidrange"
	"github.com/vestige-k8s/vestige/internal/core/finding"
)

func uidRangeInvalid() Rule {
	return Rule{
		ID: UIDRangeInvalid, Title: "A namespace's UID range is malformed", Severity: finding.High, Scope: RealOnly,
		Why: "SCCs take their IDs and SELinux level from the namespace's annotations. One that cannot be read stops every pod " +
			"there, and the allocator does not correct it.",
		Fix: "Write the range as START/SIZE, or remove the three sa.scc annotations to have a new range allocated. " +
			"Volumes keep the old IDs, so look at their ownership first.",
		Passing: shopNamespace(),
		Failing: rangedNamespace("shop", "1000570000", "s0:c24,c9"),
		Check:   checkRangeInvalid,
	}
}

func checkRangeInvalid(c *Cluster) []Hit {
	var hits []Hit
	for _, id := range c.OfKind("", "Namespace") {
		for _, key := range [...]string{uidrange.UIDRangeAnnotation, uidrange.SupplementalGroupsAnnotation, uidrange.MCSAnnotation} {
			value, present := c.Objects[id].Get(annotationPath(key)...).(string)
			if err := uidrange.Fault(key, value); present && err != nil {
				hits = append(hits, Hit{Subject: id, Path: annotationPath(key), Value: value, Detail: key, Certain: true, Message: fmt.Sprintf("%q %v", value, err)})
			}
		}
	}
	return hits
}
