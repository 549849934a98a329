package rule

import (
	"fmt"
	"slices"
	"strings"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity/uidrange"
	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/words"
)

func uidRangeWrongMCS() Rule {
	return Rule{
		ID: UIDRangeWrongMCS, Title: "A namespace's MCS label does not match its UID range", Severity: finding.Low, Scope: RealOnly,
		Why: "The allocator derives each label from the range, so this one belongs to another block. " +
			"Once a namespace holds that block, SELinux no longer keeps the two apart; the finding is then medium.",
		Fix:     "Set the label that goes with the range and restart the pods; their volumes are relabelled when they mount.",
		Passing: shopNamespace(),
		Failing: rangedNamespace("shop", "1000570000/10000", "s0:c25,c0"),
		Check:   checkMCS,
	}
}

func checkMCS(c *Cluster) []Hit {
	allocator := uidrange.DefaultAllocator()
	allocation := c.Objects[object.ID{Group: "security.internal.openshift.io", Kind: "RangeAllocation", Name: "scc-uid"}]
	if pool, err := uidrange.ParsePool(allocation.Text("range")); err == nil {
		allocator.Pool = pool
	}
	holders := map[string][]string{}
	for _, id := range c.OfKind("", "Namespace") {
		key := levelKey(c.Objects[id].Annotation(uidrange.MCSAnnotation))
		holders[key] = append(holders[key], id.Name)
	}
	var hits []Hit
	for _, id := range c.OfKind("", "Namespace") {
		level := c.Objects[id].Annotation(uidrange.MCSAnnotation)
		block, _ := rangeOf(c.Objects[id])
		want, inPool := allocator.Label(block)
		if !inPool || uidrange.SameLevel(level, want) || uidrange.Fault(uidrange.MCSAnnotation, level) != nil {
			continue
		}
		hit := Hit{
			Subject: id, Path: annotationPath(uidrange.MCSAnnotation), Value: level, Certain: true,
			Message: fmt.Sprintf("its label is %s, but the range %s goes with %s", level, block, want),
		}
		if sharers := holders[levelKey(level)]; len(sharers) > 1 {
			others := slices.DeleteFunc(slices.Clone(sharers[:min(len(sharers), fewNames+1)]), func(name string) bool { return name == id.Name })
			hit.Severity, hit.Message = finding.Medium, hit.Message+"; it shares the label with "+words.ListOf(others, fewNames, len(sharers)-1)
		}
		hits = append(hits, hit)
	}
	return hits
}

// levelKey is the same for levels that differ only in the order of their categories.
func levelKey(level string) string {
	return strings.Join(slices.Sorted(strings.FieldsFuncSeq(level, func(r rune) bool { return r == ':' || r == ',' })), ",")
}
