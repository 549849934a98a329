package rule

import (
	"cmp"
	"fmt"
	"slices"
	"sort"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity/uidrange"
	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/core/words"
)

func uidRangeOverlap() Rule {
	return Rule{
		ID: UIDRangeOverlap, Title: "Two namespaces share UIDs", Severity: finding.High, Scope: RealOnly,
		Why: "Pods of both namespaces run as the same user, so file permissions on nodes and shared volumes no longer keep them apart. " +
			"It happens when a namespace is restored or copied with its annotations.",
		Fix: "Remove the three sa.scc annotations from the newer namespace to have a new range allocated, " +
			"change the ownership of its volumes, and restart its pods.",
		Passing: shopNamespace() + "---\n" + rangedNamespace("blog", "1000600000/10000", "s0:c25,c0"),
		Failing: shopNamespace() + "---\n" + rangedNamespace("blog", "1000575000/10000", "s0:c25,c0"),
		Check:   checkRangeOverlap,
	}
}

type heldBlock struct {
	uidrange.Block
	id object.ID
}

// checkRangeOverlap keeps a few names for each namespace, so that a range copied
// to thousands of them does not cost a square.
func checkRangeOverlap(c *Cluster) []Hit {
	var held []heldBlock
	for _, id := range c.OfKind("", "Namespace") {
		if block, ok := rangeOf(c.Objects[id]); ok {
			held = append(held, heldBlock{block, id})
		}
	}
	slices.SortStableFunc(held, func(a, b heldBlock) int { return cmp.Compare(a.Start, b.Start) })
	ends := make([]uint32, len(held))
	for i, h := range held {
		ends[i] = h.End
	}
	slices.Sort(ends)

	var hits []Hit
	farthest := 0 // among the earlier blocks, the one that ends last
	for i, h := range held {
		startedByEnd := sort.Search(len(held), func(j int) bool { return held[j].Start > h.End })
		endedBeforeStart, _ := slices.BinarySearch(ends, h.Start)
		if total := startedByEnd - endedBeforeStart - 1; total > 0 {
			others := held[i+1 : min(startedByEnd, i+1+fewNames)]
			if farthest < i && held[farthest].Overlaps(h.Block) {
				others = append([]heldBlock{held[farthest]}, others...)
			}
			hits = append(hits, overlapHit(c, h, others, total))
		}
		if h.End > held[farthest].End {
			farthest = i
		}
	}
	return hits
}

func overlapHit(c *Cluster, h heldBlock, others []heldBlock, total int) Hit {
	hit := Hit{Subject: h.id, Path: annotationPath(uidrange.UIDRangeAnnotation), Value: c.Objects[h.id].Annotation(uidrange.UIDRangeAnnotation), Certain: true}
	var names []string
	for _, other := range others {
		names, hit.Involves = append(names, fmt.Sprintf("%s (%s)", other.id.Name, other.Block)), append(hit.Involves, other.id)
	}
	hit.Message = fmt.Sprintf("its UIDs %s overlap those of %s", h.Block, words.ListOf(names, fewNames, total))
	return hit
}
