package applier

import (
	"fmt"

	"github.com/vestige-k8s/vestige/internal/core/history"
	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver"
)

// UnreadableRecord is Helm's refusal of an upgrade whose stored manifest has an object in an API version that is not served.
func UnreadableRecord(stored object.Object) *apiserver.Refusal {
	return &apiserver.Refusal{
		Reason: apiserver.RemovedAPI,
		Fields: []object.Path{{"apiVersion"}},
		Message: fmt.Sprintf("unable to build kubernetes objects from current release manifest: resource mapping not found for name: %q: "+
			"no matches for kind %q in version %q", stored.Name(), stored.Kind(), stored.APIVersion()),
	}
}

// OversizeRecord is the refusal of a release whose record does not fit in a Secret.
func OversizeRecord(release string) *apiserver.Refusal {
	return &apiserver.Refusal{Reason: apiserver.TooLarge, Message: fmt.Sprintf(
		`create: failed to create: Secret "sh.helm.release.v1.%s.v2" is invalid: data: Too long: may not be more than 1048576 bytes`, release)}
}

// ExplainOversizeRecord explains that refusal.
func ExplainOversizeRecord(size *history.Oversize) Explanation {
	return Explained("Helm stores the chart's files and its rendered manifests, compressed, in one Secret, which holds 1 MiB.",
		fmt.Sprintf("Make the record smaller: it takes about %d KiB, and the largest file in it is %s. "+
			"List what no template reads in .helmignore, or move files and CRDs to a subchart, whose files Helm does not store.", size.Bytes>>10, size.LargestFile))
}
