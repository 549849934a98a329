package rule

import "github.com/vestige-k8s/vestige/internal/core/finding"

// The rules that an audit answers from a cluster's own records.
const (
	Drift        = "drift"
	ReleaseStuck = "release-stuck"
	RemovedAPI   = "removed-api"
)

func fromRecords() []Rule {
	return []Rule{{
		ID: ReleaseStuck, Title: "A release's newest revision is pending or failed", Severity: finding.High, Scope: RealOnly,
		Why: "Helm refuses every upgrade while a revision is pending. After a failed one, which is medium, the objects are a mix of two " +
			"revisions, and the next upgrade leaves behind what only the failed one added.",
		Fix: "Roll back to the last revision that succeeded, and then upgrade again.",
	}, {
		ID: Drift, Title: "A live object differs from what its tool applied", Severity: finding.Medium, Scope: RealOnly,
		Why: "Someone changed or deleted the object after it was applied. The next upgrade may undo the change, be refused over it, " +
			"or keep it unseen. What controllers, injectors and autoscalers own is not drift.",
		Fix: "Put the change into the values or manifests if it is wanted, and otherwise undo it.",
	}, {
		ID: RemovedAPI, Title: "A stored manifest or a client uses an API that is not served", Severity: finding.High, Scope: RealOnly,
		Why: "Helm cannot upgrade a release whose stored manifest names an API version that the server lacks, and no client can write in it. " +
			"The server's own APIs count, and those that --kube-version removes.",
		Fix: "Move to the newer API version before you upgrade Kubernetes.",
	}}
}
