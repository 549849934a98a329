package rule

import (
	"slices"

	"github.com/vestige-k8s/vestige/internal/core/finding"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/applier"
)

func claimNamedAnew() Rule {
	random := exampleClaim("uploads-{{ randAlpha 5 | lower }}", "ReadWriteOnce")
	return Rule{
		ID: "claim-named-anew", Type: finding.DataLoss, Title: "A claim gets a new name in every upgrade", Severity: finding.Critical, Scope: LastHop, Alone: true,
		Why:   "Its name holds a random value or the revision, so each upgrade makes a new, empty claim and drops the one with the data.",
		Fix:   "Give the claim a fixed name. Users must copy their data to it, or name their present claim in values, before that upgrade.",
		Fresh: exampleAccount("name: web"), Passing: exampleClaim("uploads", "ReadWriteOnce"), Failing: random,
		CheckHop: func(h *Hop) (hits []Hit) {
			for _, id := range h.After.ofKind("PersistentVolumeClaim") {
				if h.phase(id) == applier.Main && h.redraws(id, namePath()...) && !h.isScratch(id) {
					hits = append(hits, Hit{
						Subject: id, Path: namePath(), Certain: true,
						Message: "its name changes each time that it is rendered, so every upgrade starts on an empty claim and drops the one with the data",
					})
				}
			}
			return hits
		},
	}
}

// isScratch reports whether only Jobs mount a claim.
func (h *Hop) isScratch(claim object.ID) bool {
	mountedBy := func(kinds func(object.ID) bool) bool {
		return slices.ContainsFunc(h.After.claimMounts(h.After.templates(kinds)...), func(m mount) bool { return m.claim == claim })
	}
	return mountedBy(func(id object.ID) bool { return id.Is("batch", "Job") }) && !mountedBy(keepsPods)
}
